-- What schema 1 has too.

CREATE TABLE agentflow_schema (version bigint NOT NULL);
INSERT INTO agentflow_schema VALUES (2);

CREATE TABLE agentflow_records (
    thread bigint,
    seq bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (thread, seq)
);

CREATE TABLE agentflow_claims (
    thread bytea PRIMARY KEY,
    ticket text NOT NULL,
    expires timestamptz NOT NULL
);

-- Makes this transaction wait for the disk, even where the server's default is not to.
CREATE FUNCTION agentflow_sync() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;
