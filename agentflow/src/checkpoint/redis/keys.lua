-- Every call is one atomic script: this file, `reads.lua` and `writes.lua`, in that order.
-- ARGV is the call's name, a thread id, then its own arguments.

-- The id comes last in a key, so no id can make another's key.
local function key(kind, name) return 'agentflow:' .. kind .. ':' .. name end

local id, calls = ARGV[2], {}

-- Gives the call's next argument.
local taken = 2
local function take()
    taken = taken + 1
    return ARGV[taken]
end

-- Takes a count, and then gives that many groups of `width` arguments.
local function take_each(width)
    local left = tonumber(take())
    return function()
        if left == 0 then return nil end
        left, taken = left - 1, taken + width
        return unpack(ARGV, taken - width + 1, taken)
    end
end

local function now()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function is_text(name) return redis.call('TYPE', name).ok == 'string' end

-- Schema 1 has hashes at `claim:ID` and `messages:ID`, and uses one of them first in every write.
-- A thread of schema 2 has texts there, which make those writes fail.
local function is_migrated(name) return is_text(key('claim', name)) end

-- The same for `index:waiting`, which it uses whenever it makes a thread.
local function is_all_migrated() return is_text(key('index', 'waiting')) end

-- Without a status there is no log, whatever a refused writer of schema 1 has left.
local function has_log(name) return redis.call('HEXISTS', key('thread', name), 'status') == 1 end

-- The first sequence number in the log, and the one after its last.
local function bounds()
    local status, first = unpack(redis.call('HMGET', key('thread', id), 'status', 'first'))
    if not status then return 0, 0 end
    first = tonumber(first) or 0
    return first, first + redis.call('LLEN', key('log', id))
end

-- A queue's members are a topic, a serial number and a message's id, as 16 hex digits each.
local function queued(name, from, to, limit)
    return redis.call('ZRANGEBYLEX', key('queue', name), '[' .. from, '(' .. to .. 'g', 'LIMIT', 0, limit)
end

local function has_topic(name, topic) return #queued(name, topic, topic, 1) > 0 end

local function has_awaited_message(name)
    local awaits, awaits_signal = unpack(redis.call('HMGET', key('thread', name), 'awaits', 'awaits_signal'))
    if awaits_signal then
        return awaits_signal == '1' and redis.call('EXISTS', key('inbox', name)) == 1
    end
    for topic in string.gmatch(awaits or '', '%x+') do
        -- The topic 0 stands for every signal, and those from 1 to 15 are no signals.
        if has_topic(name, topic) or topic == '0000000000000000'
            and #queued(name, '0000000000000010', 'ffffffffffffffff', 1) > 0 then
            return true
        end
    end
    return false
end

-- The ticket that the thread has, and whether its lease still runs.
local function holder_of(name)
    local lease = key(is_migrated(name) and 'lease' or 'claim', name)
    local ticket, expires = unpack(redis.call('HMGET', lease, 'ticket', 'expires'))
    return ticket, ticket and tonumber(expires) > now()
end
