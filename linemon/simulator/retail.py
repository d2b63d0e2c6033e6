"""The sound part of the demo's warehouse: a retailer's, where all accounts agree."""

from collectors.model.times import HOUR, MINUTE, SECOND
from linemon.simulator.model import Engine, Job, Table, create_as, insert, load, select, view
from linemon.simulator.schedules import WEEKDAYS, Daily, Every

CHANNELS = ("app/android", "app/ios", "store", "web")

_EXTRACTS = (
    load("ods.users", "user_id email first_name last_name country 会员等级 signed_up_at"),
    load("ods.products", "product_id product_name 상품명 category supplier_id list_price unit_cost"),
    load("ods.stores", "store_id store_name region opened_at"),
    load("ods.suppliers", "supplier_id supplier_name country"),
    load("ods.orders", "order_id user_id store_id channel status ordered_at", by="dt"),
    load("ods.order_lines", "order_id product_id quantity unit_price", by="dt"),
    load("ods.payments", "payment_id order_id provider amount paid_at", by="dt"),
    load("ods.refunds", "refund_id order_id reason amount", by="dt"),
    load("ods.shipments", "shipment_id order_id carrier shipped_at delivered_at", by="dt"),
    load("ods.reviews", "review_id product_id user_id score written_at", by="dt"),
    load("ods.stock_levels", "store_id product_id quantity", by="dt"),
)
_CLICKS = load("ods.clicks", "session_id user_id product_id page_type campaign clicked_at", by="dt hr")

_DIMENSIONS = (
    insert(
        "dim.users",
        """SELECT u.user_id, lower(u.email) AS email, concat(u.first_name, ' ', u.last_name) AS full_name,
          u.country, u.`会员等级`, u.signed_up_at
        FROM ods.users u""",
    ),
    insert(
        "dim.products",
        """SELECT p.product_id, p.product_name, p.`상품명`, p.category, s.supplier_name,
          p.list_price, p.unit_cost
        FROM ods.products p
        LEFT JOIN ods.suppliers s ON s.supplier_id = p.supplier_id""",
    ),
    insert("dim.stores", "SELECT s.store_id, s.store_name, upper(s.region) AS region\nFROM ods.stores s"),
)
_ORDERS = (
    insert(
        "dwd.order_items",
        """SELECT o.order_id, o.user_id, o.store_id, l.product_id, o.status, l.quantity,
          l.quantity * l.unit_price AS amount, o.channel
        FROM ods.orders o
        JOIN ods.order_lines l ON l.order_id = o.order_id AND l.dt = o.dt
        WHERE o.dt = '${dt}'""",
        by="dt",
        dynamic=CHANNELS,
    ),
    insert(
        "dwd.payments",
        """SELECT p.payment_id, p.order_id, o.user_id, p.provider, p.amount, p.paid_at
        FROM ods.payments p
        JOIN ods.orders o ON o.order_id = p.order_id
        WHERE p.dt = '${dt}'""",
        by="dt",
    ),
    insert(
        "dwd.refunds",
        """SELECT r.refund_id, r.order_id, o.user_id, r.reason, r.amount
        FROM ods.refunds r
        JOIN ods.orders o ON o.order_id = r.order_id
        WHERE r.dt = '${dt}'""",
        by="dt",
    ),
)
_LOGISTICS = (
    insert(
        "dwd.deliveries",
        """SELECT s.shipment_id, s.order_id, s.carrier, datediff(s.delivered_at, s.shipped_at) AS day_count
        FROM ods.shipments s
        WHERE s.dt = '${dt}'""",
        by="dt",
    ),
    insert(
        "dws.stock_day",
        """SELECT l.store_id, p.category, sum(l.quantity) AS units,
          sum(l.quantity * p.unit_cost) AS stock_value
        FROM ods.stock_levels l
        JOIN dim.products p ON p.product_id = l.product_id
        WHERE l.dt = '${dt}'
        GROUP BY l.store_id, p.category""",
        by="dt",
    ),
)
_REVIEWS = (
    insert(
        "dwd.reviews",
        """SELECT r.review_id, r.product_id, r.score, u.country
        FROM ods.reviews r
        JOIN dim.users u ON u.user_id = r.user_id
        WHERE r.dt = '${dt}'""",
        by="dt",
    ),
    insert(
        "ads.product_ratings",
        """SELECT p.product_id, p.product_name, count(r.review_id) AS review_count, avg(r.score) AS score
        FROM dwd.reviews r
        JOIN dim.products p ON p.product_id = r.product_id
        GROUP BY p.product_id, p.product_name""",
    ),
)
_PAGE_VIEWS = insert(
    "dwd.page_views",
    """SELECT c.session_id, c.user_id, c.product_id, c.page_type, c.campaign, c.clicked_at AS viewed_at
    FROM ods.clicks c
    WHERE c.dt = '${dt}' AND c.hr = '${hr}'""",
    by="dt hr",
)
_SALES = (
    insert(
        "dws.user_day",
        """SELECT i.user_id, count(DISTINCT i.order_id) AS order_count, sum(i.amount) AS revenue
        FROM dwd.paid_items i
        WHERE i.dt = '${dt}'
        GROUP BY i.user_id""",
        by="dt",
    ),
    insert(
        "dws.store_day",
        """SELECT s.store_id, s.region, count(DISTINCT i.order_id) AS order_count, sum(i.amount) AS revenue
        FROM dwd.paid_items i
        JOIN dim.stores s ON s.store_id = i.store_id
        WHERE i.dt = '${dt}'
        GROUP BY s.store_id, s.region""",
        by="dt",
    ),
    create_as(
        "ads.region_sales_${dt_nodash}",
        """SELECT d.region, sum(d.revenue) AS revenue
        FROM dws.store_day d
        WHERE d.dt = '${dt}'
        GROUP BY d.region""",
    ),
)
_FINANCE = (
    insert(
        "dws.provider_day",
        """SELECT p.provider, count(p.payment_id) AS payment_count, sum(p.amount) AS amount
        FROM dwd.payments p
        WHERE p.dt = '${dt}'
        GROUP BY p.provider""",
        by="dt",
    ),
    insert(
        "ads.category_margin",
        """SELECT p.category, sum(d.revenue) AS revenue, sum(d.revenue - d.units * p.unit_cost) AS margin
        FROM dws.product_day d
        JOIN dim.products p ON p.product_id = d.product_id
        WHERE d.dt = '${dt}'
        GROUP BY p.category""",
        by="dt",
    ),
)
_MAILING_LIST = insert(
    "ads.mailing_list",
    """SELECT u.email, u.full_name, u.`会员等级`, v.lifetime_value
    FROM dim.users u
    JOIN ads.customer_value v ON v.user_id = u.user_id
    WHERE v.lifetime_value > 100""",
)
_CARRIERS = insert(
    "ads.carrier_scorecard",
    """SELECT d.carrier, count(d.shipment_id) AS shipment_count, avg(d.day_count) AS speed_score
    FROM dwd.deliveries d
    WHERE d.dt > date_sub('${dt}', 7)
    GROUP BY d.carrier""",
    by="dt",
)
_TRENDING = insert(
    "ads.trending_products",
    """SELECT p.product_name, p.`상품명`, count(v.session_id) AS view_count
    FROM dwd.page_views v
    JOIN dim.products p ON p.product_id = v.product_id
    WHERE v.dt = '${dt}'
    GROUP BY p.product_name, p.`상품명`""",
)
_LIVE_TRAFFIC = insert(
    "ads.live_traffic",
    """SELECT v.page_type, count(DISTINCT v.session_id) AS session_count
    FROM dwd.page_views v
    WHERE v.dt = '${dt}'
    GROUP BY v.page_type""",
)
_OPEN_CARTS = insert(
    "ads.open_carts",
    """SELECT v.user_id, max(v.viewed_at) AS last_seen_at
    FROM dwd.page_views v
    WHERE v.dt = '${dt}' AND v.page_type = 'cart'
    GROUP BY v.user_id""",
)
_QUESTIONS = (
    select("SELECT d.store_id, d.revenue FROM dws.store_day d WHERE d.dt = '${dt}' ORDER BY d.revenue"),
    select("SELECT u.full_name, u.email FROM dim.users u WHERE u.country = 'KR' LIMIT 100"),
    select("SELECT m.category, m.margin FROM ads.category_margin m WHERE m.dt = '${dt}' ORDER BY m.margin"),
)
_NOTEBOOK = select("SELECT c.full_name, c.lifetime_value FROM ads.top_customers c LIMIT 20")

# No job writes these tables.
OTHER_TABLES = (
    view(
        "dwd.paid_items",
        "sales-data",
        """SELECT i.order_id, i.user_id, i.store_id, i.product_id, i.quantity, i.amount, i.channel, i.dt
        FROM dwd.order_items i
        WHERE i.status = 'PAID'""",
    ),
    view(
        "ads.top_customers",
        "crm",
        """SELECT v.user_id, v.full_name, v.lifetime_value
        FROM ads.customer_value v
        WHERE v.lifetime_value > 5000""",
    ),
    Table("ads.legacy_coupons", ("coupon_id", "user_id", "amount"), "crm"),
)


def sound_jobs(hourly_since: int, live_since: int) -> tuple[Job, ...]:
    """The jobs that run every hour, and those that run every minute or so, start late to keep the history small."""
    spark, quick = Engine.SPARK, 8 * SECOND
    return (
        Job("load_extracts", "ingestion", Daily(0, 20), _EXTRACTS, duration=20 * SECOND),
        Job("load_clicks", "ingestion", Every(HOUR, 2 * MINUTE), (_CLICKS,), duration=quick, since=hourly_since),
        Job("page_views", "web-analytics", Every(HOUR, 5 * MINUTE), (_PAGE_VIEWS,), since=hourly_since),
        Job("dimensions", "data-platform", Daily(1), _DIMENSIONS),
        Job("orders", "sales-data", Daily(1, 20), _ORDERS),
        Job("logistics", "supply-chain", Daily(1, 40), _LOGISTICS, spark, "supply-chain"),
        Job("sales", "sales-data", Daily(2), _SALES),
        Job("reviews", "web-analytics", Daily(2, 45), _REVIEWS),
        Job("finance", "finance", Daily(4), _FINANCE, spark, "finance"),
        Job("mailing_list", "crm", Daily(6, weekdays=WEEKDAYS), (_MAILING_LIST,)),
        Job("carrier_scorecard", "supply-chain", Daily(7, weekdays=[0]), (_CARRIERS,), spark, "supply-chain"),
        Job(
            "trending", "web-analytics", Every(HOUR, 15 * MINUTE), (_TRENDING,), spark, "storefront", since=hourly_since
        ),
        Job(
            "live_traffic",
            "web-analytics",
            Every(45 * SECOND),
            (_LIVE_TRAFFIC,),
            spark,
            "storefront",
            duration=quick,
            since=live_since,
        ),
        Job("open_carts", "crm", Every(MINUTE, 20 * SECOND), (_OPEN_CARTS,), duration=quick, since=live_since),
        *(
            Job(
                f"questions_{hour}",
                "analysts",
                Daily(hour, 37, WEEKDAYS),
                _QUESTIONS,
                duration=quick,
                in_git=False,
            )
            for hour in (9, 11, 14, 16)
        ),
        Job(
            "notebook",
            "analysts",
            Daily(10, 12),
            (_NOTEBOOK,),
            spark,
            "storefront",
            duration=quick,
            in_git=False,
        ),
    )
