-- Writes are functions, so that each is one round trip whose plans the server keeps, with no
-- prepared statement for a pooler to lose. The tables start empty and grow fast, and a plan that
-- scans a whole table would be kept long after it has become slow.

-- Notifies, if anyone listens: a commit that notifies waits for all others that do.
--
-- Those who watch one thread share the lock 1, and those who watch all of them the lock 2. A new
-- listener then waits for the lock 3, and so for the writers that did not find it.
CREATE FUNCTION agentflow_tell(_key text, _concerns_all boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    _unheard boolean := pg_try_advisory_xact_lock_shared(1634166126, 3);
BEGIN
    BEGIN
        _unheard := _unheard AND pg_try_advisory_xact_lock(1634166126, 1)
            AND (NOT _concerns_all OR pg_try_advisory_xact_lock(1634166126, 2));
        -- Leaving the block this way gives those two up at once.
        RAISE SQLSTATE 'AF002';
    EXCEPTION WHEN SQLSTATE 'AF002' THEN
    END;
    IF NOT _unheard THEN
        PERFORM pg_notify('agentflow', _key || CASE WHEN _concerns_all THEN '!' ELSE '' END);
    END IF;
END $$;

CREATE FUNCTION agentflow_announce(_id bytea, _key text, _released boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM agentflow_tell(_key, EXISTS (
        SELECT FROM agentflow_summaries
        WHERE id = _id AND (due_at IS NOT NULL OR _released AND status = 'running')
    ));
END $$;

-- Gives the `_holder` if the thread is busy. Otherwise `_previous` is the ticket that it still had.
CREATE FUNCTION agentflow_claim(
    _id bytea, _ticket text, _lease bigint, _displace text,
    OUT _holder text, OUT _previous text, OUT _has_messages boolean,
    OUT _summary agentflow_summaries, OUT _seq bigint, OUT _bytes bytea
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _expires timestamptz;
BEGIN
    -- With no lock, so that a live holder's commit keeps nobody waiting.
    SELECT ticket, expires INTO _previous, _expires FROM agentflow_claims WHERE thread = _id;
    IF _expires > clock_timestamp() AND _previous IS DISTINCT FROM _displace THEN
        _holder := _previous;
        RETURN;
    ELSIF FOUND THEN
        SELECT ticket INTO _previous FROM agentflow_claims WHERE thread = _id FOR UPDATE;
    END IF;
    -- This locks the row even when it leaves it unchanged.
    INSERT INTO agentflow_claims AS held
    VALUES (_id, _ticket, clock_timestamp() + _lease * interval '1 millisecond')
    ON CONFLICT (thread) DO UPDATE SET ticket = excluded.ticket, expires = excluded.expires
    WHERE held.expires <= clock_timestamp() OR held.ticket = _displace;
    IF NOT FOUND THEN
        SELECT ticket INTO _holder FROM agentflow_claims WHERE thread = _id;
        RETURN;
    END IF;
    SELECT * INTO _summary FROM agentflow_summaries WHERE id = _id;
    SELECT seq, bytes INTO _seq, _bytes FROM agentflow_records WHERE thread = _summary.number
    ORDER BY seq DESC LIMIT 1;
    _has_messages := EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic IS NOT NULL);
END $$;

-- Holds off any takeover until this transaction ends. Gives the thread's number, if it has one.
--
-- Renewals pass over a locked row, so a claim that is always writing renews itself here. A write
-- that may take long calls this again at its end.
CREATE FUNCTION agentflow_hold(_id bytea, _ticket text, _lease bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    _expires timestamptz;
BEGIN
    SELECT expires INTO _expires FROM agentflow_claims WHERE thread = _id AND ticket = _ticket
    FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'another runner has taken the thread over' USING ERRCODE = 'AF001';
    END IF;
    IF _expires < clock_timestamp() + _lease * interval '0.7 milliseconds' THEN
        UPDATE agentflow_claims SET expires = clock_timestamp() + _lease * interval '1 millisecond'
        WHERE thread = _id;
    END IF;
    PERFORM agentflow_sync();
    RETURN (SELECT number FROM agentflow_summaries WHERE id = _id);
END $$;

-- Renews the lease unless its row is locked. Says whether the ticket holds the thread.
CREATE FUNCTION agentflow_renew(_id bytea, _ticket text, _lease bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    -- Steps wait for these rows, and a renewal that a crash undoes does no harm.
    PERFORM set_config('synchronous_commit', 'off', true);
    PERFORM FROM agentflow_claims WHERE thread = _id AND ticket = _ticket FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN EXISTS (SELECT FROM agentflow_claims WHERE thread = _id AND ticket = _ticket);
    END IF;
    UPDATE agentflow_claims SET expires = clock_timestamp() + _lease * interval '1 millisecond'
    WHERE thread = _id;
    RETURN true;
END $$;

CREATE FUNCTION agentflow_release(_id bytea, _ticket text, _key text) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM agentflow_claims WHERE thread = _id AND ticket = _ticket;
    IF FOUND THEN
        PERFORM agentflow_announce(_id, _key, true);
    END IF;
    RETURN true;
END $$;

-- Releases the claim unless its row is locked. Says whether the ticket still holds the thread.
CREATE FUNCTION agentflow_try_release(_id bytea, _ticket text, _key text) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM agentflow_claims WHERE thread = _id AND ticket = _ticket FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN EXISTS (SELECT FROM agentflow_claims WHERE thread = _id AND ticket = _ticket);
    END IF;
    RETURN NOT agentflow_release(_id, _ticket, _key);
END $$;
