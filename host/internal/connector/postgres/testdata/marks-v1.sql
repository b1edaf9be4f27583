CREATE TABLE brume_progress (run text PRIMARY KEY, seq bigint NOT NULL, records bigint NOT NULL, output text NOT NULL, updated timestamptz NOT NULL);
INSERT INTO brume_progress VALUES ('0123456789abcdef', 3, 3, 'plant.history', '2026-01-01 00:00:00+00');
