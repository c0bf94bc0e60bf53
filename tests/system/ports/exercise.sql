-- A database larger than its cache, through joins, windows, triggers, rollbacks and a vacuum.
PRAGMA cache_size = 20;
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region TEXT);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer REFERENCES customer, cents INT, note TEXT);
CREATE TABLE removed(id, cents);
CREATE TRIGGER remember AFTER DELETE ON sale BEGIN INSERT INTO removed VALUES (old.id, old.cents); END;
INSERT INTO customer SELECT value, printf('größe %03d', value), char(65 + value % 7)
  FROM generate_series(1, 200);
INSERT INTO sale SELECT value, 1 + value * 7919 % 200, value * value % 9973, hex(zeroblob(value % 60))
  FROM generate_series(1, 8000);
CREATE INDEX by_customer ON sale(customer, cents);
.mode column
SELECT region, count(*), sum(cents), round(avg(cents), 4)
  FROM sale JOIN customer ON customer.id = sale.customer GROUP BY region;
SELECT name, total, rank() OVER (ORDER BY total DESC) FROM
  (SELECT name, sum(cents) AS total FROM sale JOIN customer ON customer.id = sale.customer GROUP BY name)
  ORDER BY total DESC, name;
.mode list
BEGIN;
UPDATE sale SET cents = 0, note = note || note;
SELECT sum(cents) FROM sale;
ROLLBACK;
SELECT sum(cents) FROM sale;
DELETE FROM sale WHERE cents % 3 = 0;
VACUUM;
.open shop.db
SELECT count(*), sum(cents) FROM removed;
WITH RECURSIVE f(n, a, b) AS (SELECT 1, 0, 1 UNION ALL SELECT n + 1, b, a + b FROM f WHERE n < 90)
  SELECT n, a, a / 7.0 FROM f;
SELECT json_group_object(name, region), date('2000-02-28', '+2 days') FROM customer WHERE id < 9;
.mode csv
.once customers.csv
SELECT * FROM customer;
CREATE TABLE copy(id, name, region);
.import customers.csv copy
SELECT count(*), max(name) FROM copy;
PRAGMA integrity_check;
.sha3sum
