-- Named totals, such as the bytes that an app has stored. A total is the sum of its stripes.
CREATE TABLE counters (
    name   TEXT    NOT NULL,
    stripe INTEGER NOT NULL,
    value  INTEGER NOT NULL,
    PRIMARY KEY (name, stripe)
) STRICT, WITHOUT ROWID;
