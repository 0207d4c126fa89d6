-- Sign-ins to the console.
CREATE TABLE sessions (
    digest  BLOB    PRIMARY KEY, -- SHA-256 of the cookie
    api_key TEXT    NOT NULL,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX sessions_by_key ON sessions (api_key, expires);
