"""Tables of past figures, which outlive the records that they came from."""

from sqlalchemy import LargeBinary, Table

from monitor.store.schema.column_types import key, metadata, value
from monitor.store.schema.texts import ShortText

# The last reading in each hour in which linemon ran.
hourly_figures = Table("hourly_figures", metadata, key("hour"), value("covered"), value("total"), value("open_gaps"))

# Which tables counted at a week's end, and which of them had lineage. `runs` is how many of the week's runs the
# store then held: more means that records came late, and fewer only that some have expired.
week_standings = Table(
    "week_standings",
    metadata,
    key("week", ShortText),
    value("runs"),
    value("covered"),
    value("total"),
    value("body", LargeBinary),
)

week_reports = Table("week_reports", metadata, key("week", ShortText), value("runs"), value("body", LargeBinary))

# The weeks whose report the service has written and queued for delivery.
issued_reports = Table("issued_reports", metadata, key("week", ShortText), value("at"))
