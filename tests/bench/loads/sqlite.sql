-- Inserts with a trigger, indexes, joins, windows, JSON and updates, in a file with a small cache.
PRAGMA cache_size = 50;
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, spent REAL DEFAULT 0);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, price REAL, note TEXT);
CREATE TRIGGER tally AFTER INSERT ON sale BEGIN
  UPDATE customer SET spent = spent + new.price WHERE id = new.customer;
END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
  INSERT INTO customer(id, name) SELECT i, printf('customer %x', i * 2654435761 % 1000003) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
  INSERT INTO sale SELECT i, i * 7919 % 500 + 1, round(sqrt(i * 31 % 997), 2),
    json_object('day', date(2460000 + i % 365), 'code', hex(i * 48271 % 65537)) FROM n;
CREATE INDEX by_customer ON sale(customer, price);
CREATE INDEX by_day ON sale(json_extract(note, '$.day'));
ANALYZE;
SELECT name, count(*), avg(price) FROM sale JOIN customer ON customer.id = customer
  GROUP BY name ORDER BY 3 DESC LIMIT 20;
SELECT max(running) FROM (SELECT sum(price) OVER (PARTITION BY customer ORDER BY id) AS running FROM sale);
SELECT count(*) FROM sale AS a WHERE note LIKE '%-03-%' OR price > (SELECT avg(price) FROM sale WHERE customer = a.customer);
UPDATE sale SET note = replace(note, 'code', 'reference') WHERE id % 3 = 0;
DELETE FROM sale WHERE id % 5 = 0;
VACUUM;
PRAGMA integrity_check;
