"""Cron expressions of five fields, read as cron reads them."""

from datetime import UTC, tzinfo

from cronsim import CronSim, CronSimError

from collectors.model.times import to_datetime, to_millis

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def next_time(expression: str, zone: tzinfo, earliest: int) -> int | None:
    """The first time of the schedule that is not before `earliest`, if there is one."""
    times = CronSim(_SHORTHANDS.get(expression, expression), to_datetime(earliest - 1).astimezone(zone))
    return next(map(to_millis, times), None)


def checked_cron(expression: str) -> str:
    """Raises ValueError with a message for the user."""
    try:
        if expression not in _SHORTHANDS and len(expression.split()) != 5:
            raise CronSimError("it needs five fields: minute, hour, day, month and weekday")
        next_time(expression, UTC, 0)
    except (CronSimError, ValueError) as error:
        raise ValueError(f'"{expression}" is not a cron expression: {str(error).lower()}') from None
    return expression
