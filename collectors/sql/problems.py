"""Why a statement could not be analysed, and the limits on what is tried."""

MAX_SCRIPT_CHARACTERS = 20_000_000
MAX_STATEMENT_CHARACTERS = 2_000_000
# Brackets and CASE expressions inside one another.
MAX_NESTING = 200
# Procedure bodies and EXECUTE IMMEDIATE strings inside one another.
MAX_BODY_NESTING = 10

# Failures with this message are tried again when more definitions are known.
UNKNOWN_PROCEDURE = "a procedure is called whose body is not in the script"


class Problem(Exception):
    """Becomes a `SqlError`. `offset` is in the text that was tokenised."""

    def __init__(self, error: str, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.error = error
        self.message = message
        self.offset = offset
        # The statement that failed, where it was held in a string.
        self.text = ""


def too_large(what: str, limit: int) -> Problem:
    return Problem("too_large", f"the {what} is longer than {limit:,} characters")


def too_deep() -> Problem:
    return Problem("too_deep", f"the statement nests more than {MAX_NESTING} levels deep")
