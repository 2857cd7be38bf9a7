CREATE TABLE agentflow_schema (version bigint NOT NULL);

CREATE TABLE agentflow_threads (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id bytea NOT NULL UNIQUE,
    graph text,
    status text,
    since bigint,
    wake_at bigint,
    awaits_signal boolean
);

CREATE TABLE agentflow_records (
    thread bigint,
    seq bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (thread, seq)
);

CREATE TABLE agentflow_inbox (
    number bigint GENERATED ALWAYS AS IDENTITY,
    thread bytea,
    id bigint,
    bytes bytea NOT NULL,
    PRIMARY KEY (thread, id)
);

CREATE TABLE agentflow_claims (
    thread bytea PRIMARY KEY,
    ticket text NOT NULL,
    expires timestamptz NOT NULL
);

-- Writes are functions, so that each is one round trip whose plans the server keeps, with no
-- prepared statement for a pooler to lose. The tables start empty and grow fast, and a plan that
-- scans a whole table would be kept long after it has become slow.

-- Makes this transaction wait for the disk, even where the server's default is not to.
CREATE FUNCTION agentflow_sync() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Gives the ticket that holds the thread afterwards.
CREATE FUNCTION agentflow_acquire(_id bytea, _ticket text, _lease bigint, _displace text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    -- This locks the row even when it leaves it unchanged.
    INSERT INTO agentflow_claims AS held
    VALUES (_id, _ticket, clock_timestamp() + _lease * interval '1 millisecond')
    ON CONFLICT (thread) DO UPDATE SET ticket = excluded.ticket, expires = excluded.expires
    WHERE held.expires <= clock_timestamp() OR held.ticket = _displace;
    RETURN (SELECT ticket FROM agentflow_claims WHERE thread = _id);
END $$;

-- Holds off any takeover until this transaction ends. Gives the thread's number, if it has one.
CREATE FUNCTION agentflow_fence(_id bytea, _ticket text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM agentflow_claims WHERE thread = _id AND ticket = _ticket FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'another runner has taken the thread over' USING ERRCODE = 'AF001';
    END IF;
    PERFORM agentflow_sync();
    RETURN (SELECT number FROM agentflow_threads WHERE id = _id);
END $$;

CREATE FUNCTION agentflow_append(
    _id bytea, _ticket text, _seq bigint, _bytes bytea,
    _graph text, _status text, _since bigint, _wake_at bigint, _awaits_signal boolean
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_fence(_id, _ticket);
    _next bigint;
BEGIN
    SELECT seq + 1 INTO _next FROM agentflow_records WHERE thread = _number
    ORDER BY seq DESC LIMIT 1;
    IF _seq <> coalesce(_next, 0) THEN
        RETURN false;
    END IF;
    IF _number IS NULL THEN
        INSERT INTO agentflow_threads (id, graph, status, since, wake_at, awaits_signal)
        VALUES (_id, _graph, _status, _since, _wake_at, _awaits_signal)
        RETURNING number INTO _number;
    ELSIF _status IS NOT NULL THEN
        UPDATE agentflow_threads
        SET (graph, status, since, wake_at, awaits_signal)
            = (_graph, _status, _since, _wake_at, _awaits_signal)
        WHERE number = _number;
    END IF;
    INSERT INTO agentflow_records VALUES (_number, _seq, _bytes);
    RETURN true;
END $$;

CREATE FUNCTION agentflow_trim(_id bytea, _ticket text, _seq bigint, _bytes bytea)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_fence(_id, _ticket);
BEGIN
    UPDATE agentflow_records SET bytes = _bytes WHERE thread = _number AND seq = _seq;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM agentflow_records WHERE thread = _number AND seq < _seq;
    RETURN true;
END $$;

CREATE FUNCTION agentflow_discard(_id bytea, _ticket text, _messages bigint[])
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM agentflow_fence(_id, _ticket);
    DELETE FROM agentflow_inbox WHERE thread = _id AND id = ANY (_messages);
    RETURN true;
END $$;

CREATE FUNCTION agentflow_delete(_id bytea, _ticket text)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_fence(_id, _ticket);
BEGIN
    DELETE FROM agentflow_records WHERE thread = _number;
    DELETE FROM agentflow_threads WHERE number = _number;
    DELETE FROM agentflow_inbox WHERE thread = _id;
    RETURN true;
END $$;
