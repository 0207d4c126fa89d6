-- Named totals, such as the bytes that an app has stored. A total is the sum of its stripes.
CREATE TABLE counters (
    name   TEXT   NOT NULL,
    stripe BIGINT NOT NULL,
    value  BIGINT NOT NULL,
    PRIMARY KEY (name, stripe)
) WITH (fillfactor = 20);

CREATE FUNCTION now_micros() RETURNS BIGINT LANGUAGE sql STABLE PARALLEL SAFE
    AS $$ SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint $$;
