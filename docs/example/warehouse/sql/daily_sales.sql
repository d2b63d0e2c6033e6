INSERT OVERWRITE TABLE dw.sales
SELECT o.shop_id, sum(o.amount) AS revenue
FROM ods.orders o
GROUP BY o.shop_id;
