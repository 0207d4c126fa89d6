-- One row for each message and route, and one for each event that waits.
CREATE TABLE deliveries (
    message BLOB    NOT NULL,
    id      BLOB    NOT NULL,
    app     BLOB    NOT NULL,
    lane    TEXT    NOT NULL, -- the route's type and name, as in smtp/outbound
    task    TEXT    NOT NULL,
    size    INTEGER NOT NULL,
    created INTEGER NOT NULL,
    waiting INTEGER NOT NULL, -- whether due is set; apart from it, so that a claim need not touch deliveries_by_age
    due     INTEGER,          -- the next attempt, or the end of the open one's lease
    fence   INTEGER NOT NULL,
    started INTEGER,          -- set while an attempt is open
    marker  TEXT,             -- JSON: that attempt's findings, should its worker disappear
    state   TEXT    NOT NULL, -- JSON: recipients, their statuses and past attempts
    PRIMARY KEY (message, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX deliveries_by_due ON deliveries (app, lane, due) WHERE due IS NOT NULL;
CREATE INDEX deliveries_by_age ON deliveries (app, lane, created) WHERE waiting;

-- How the latest attempts on each route went.
CREATE TABLE route_conditions (
    app   BLOB    NOT NULL,
    lane  TEXT    NOT NULL,
    fault TEXT    NOT NULL,
    noted INTEGER NOT NULL,
    PRIMARY KEY (app, lane)
) STRICT, WITHOUT ROWID;
