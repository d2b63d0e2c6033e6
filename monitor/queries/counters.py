"""Counts since the store began: of each source's passes, and of each route's deliveries."""

from msgspec import Struct
from sqlalchemy import func, select

from monitor.config.routes import Channel
from monitor.queries.ratio import Ratio
from monitor.queries.view import View
from monitor.store.schema import activity
from monitor.store.schema.outbox import deliveries, outbox


class RouteHealth(Struct, kw_only=True):
    name: str
    channel: Channel
    sent: int
    failed: int
    waiting: int
    waiting_since: int | None
    # Why the oldest waiting message that was tried is still there.
    error: str | None


def good_passes(view: View) -> dict[str, Ratio]:
    sums = select(activity.c.source_id, func.sum(activity.c.good_passes), func.sum(activity.c.passes))
    found = {id: Ratio(int(good), int(all)) for id, good, all in view.db.execute(sums.group_by(activity.c.source_id))}
    return {name: found.get(id, Ratio(0, 0)) for name, id in view.source_ids.items()}


def routes(view: View) -> list[RouteHealth]:
    found = []
    for route in view.config.routing.routes:
        mine = outbox.c.route == route.name
        counts = view.db.execute(select(deliveries).where(deliveries.c.route == route.name)).first()
        waiting, since = view.db.execute(select(func.count(), func.min(outbox.c.queued_at)).where(mine)).one()
        errors = select(outbox.c.error).where(mine, outbox.c.error.is_not(None)).order_by(outbox.c.id).limit(1)
        found.append(
            RouteHealth(
                name=route.name,
                channel=route.channel,
                sent=counts.sent if counts else 0,
                failed=counts.failed if counts else 0,
                waiting=waiting,
                waiting_since=since,
                error=view.db.scalar(errors),
            )
        )
    return found
