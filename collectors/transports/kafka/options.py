"""The `kafka` table of a source."""

from typing import Literal

from msgspec import Struct

from collectors.model.times import HOUR, SECOND, parse_duration

# The transport's promises rest on these, so `properties` may not change them.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "allow.auto.create.topics": "false",
    "auto.offset.reset": "error",
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",
}


class KafkaOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bootstrap: str | list[str]
    topic: str
    # Empty: "linemon-" and the source's name.
    group: str = ""
    # Where to begin if neither the store nor the group has an offset.
    start: Literal["earliest", "latest"] = "earliest"
    # With a username, the default is PLAIN.
    sasl_mechanism: str = ""
    username: str = ""
    password: str = ""
    # Any of the files turns it on too.
    tls: bool = False
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    key_password: str = ""
    # How long the brokers may take to answer.
    timeout: str = "10s"
    # librdkafka's own. They override the keys above.
    properties: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not (self.servers and self.topic):
            raise ValueError("bootstrap and topic may not be empty")
        if not 0 < parse_duration(self.timeout) <= HOUR:
            raise ValueError("timeout must be above 0 and at most 1h")
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")
        if fixed := sorted(self.properties.keys() & _FIXED.keys()):
            raise ValueError(f"the property {fixed[0]} is set by linemon, so that no message is lost")

    def __repr__(self) -> str:
        """Leaves out the passwords."""
        return f"KafkaOptions({self.address})"

    @property
    def servers(self) -> str:
        return self.bootstrap if isinstance(self.bootstrap, str) else ",".join(self.bootstrap)

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout) / SECOND

    @property
    def address(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"

    def client_properties(self, source_name: str) -> dict[str, str]:
        mechanism = self.sasl_mechanism.upper() or ("PLAIN" if self.username else "")
        channel = "SSL" if self.tls or self.ca_file or self.cert_file or self.key_file else "PLAINTEXT"
        own = {
            "bootstrap.servers": self.servers,
            "group.id": self.group or f"linemon-{source_name}",
            "client.id": "linemon",
            "security.protocol": f"SASL_{channel}" if mechanism else channel,
            "sasl.mechanism": mechanism,
            "sasl.username": self.username,
            "sasl.password": self.password,
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.cert_file,
            "ssl.key.location": self.key_file,
            "ssl.key.password": self.key_password,
            # The end of a partition is known only once a fetch comes back empty.
            "fetch.wait.max.ms": "100",
            "fetch.queue.backoff.ms": "100",
            # How long a killed replica's partitions wait for another.
            "session.timeout.ms": "10000",
            "heartbeat.interval.ms": "1000",
            # Errors reach the user as the source's, and not as lines on standard error.
            "log_level": "0",
        }
        return {key: value for key, value in own.items() if value} | self.properties | _FIXED
