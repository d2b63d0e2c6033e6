CREATE ROLE etl LOGIN PASSWORD 'etl';
ALTER ROLE etl SET log_statement = 'all';
GRANT CREATE ON DATABASE wh TO etl;
SET ROLE etl;
CREATE SCHEMA raw;
CREATE SCHEMA stg;
CREATE SCHEMA mart;
CREATE TABLE raw.orders (id int, customer_id int, amount numeric, day date);
CREATE TABLE raw.customers (id int, email text, country text);
INSERT INTO raw.customers VALUES (1, 'a@example.com', 'de'), (2, 'b@example.com', 'fr');
INSERT INTO raw.orders SELECT n, 1 + n % 2, 10 * n, date '2026-01-01' + n % 9 FROM generate_series(1, 40) n;

CREATE TABLE stg.orders (LIKE raw.orders) PARTITION BY RANGE (day);
CREATE TABLE stg.customers (LIKE raw.customers);
CREATE TABLE mart.scores (customer_id int, score numeric);
CREATE TABLE mart.revenue (day date, amount numeric);
CREATE TABLE mart.revenue_audit (day date, amount numeric);
CREATE TABLE mart.countries (country text, customers bigint);
CREATE TABLE mart.retried (id int);
CREATE TABLE mart.never (id int);
CREATE MATERIALIZED VIEW mart.top_days AS SELECT day FROM mart.revenue ORDER BY amount DESC LIMIT 3;

CREATE PROCEDURE mart.load_revenue(of_day date) LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM mart.revenue WHERE day = of_day;
  INSERT INTO mart.revenue SELECT day, sum(amount) FROM stg.orders WHERE day = of_day GROUP BY day;
END $$;
CREATE FUNCTION mart.audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO mart.revenue_audit VALUES (NEW.day, NEW.amount);
  RETURN NEW;
END $$;
CREATE TRIGGER audited AFTER INSERT ON mart.revenue FOR EACH ROW EXECUTE FUNCTION mart.audit();
