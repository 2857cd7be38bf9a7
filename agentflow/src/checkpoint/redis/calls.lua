-- Every call, as one atomic script. ARGV is the call's name, a thread id, then its own arguments.
local id = ARGV[2]

-- The id comes last in a key, so no id can make another's key.
local function key(kind, name) return 'agentflow:' .. kind .. ':' .. name end
local claim, thread, log = key('claim', id), key('thread', id), key('log', id)
local inbox, messages = key('inbox', id), key('messages', id)

-- The first sequence number in the log, and the one after its last.
local function bounds()
    local first = tonumber(redis.call('HGET', thread, 'first')) or 0
    return first, first + redis.call('LLEN', log)
end

local function now()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function unindex()
    local status = redis.call('HGET', thread, 'status')
    if status then redis.call('ZREM', key('index', status), id) end
    redis.call('ZREM', key('index', 'waiting'), id)
end

local open, fenced = {}, {}

function open.acquire(ticket, lease, displace)
    local holder, expires = unpack(redis.call('HMGET', claim, 'ticket', 'expires'))
    if holder and holder ~= displace and tonumber(expires) > now() then return holder end
    redis.call('HSET', claim, 'ticket', ticket, 'expires', now() + lease)
    return false
end

function open.last()
    local first, after = bounds()
    return { math.max(first, after - 1), redis.call('LRANGE', log, -1, -1) }
end

function open.read(from, to)
    local first, after = bounds()
    from, to = math.max(tonumber(from), first), math.min(tonumber(to), after)
    if from >= to then return { 0, {} } end
    return { from, redis.call('LRANGE', log, from - first, to - first - 1) }
end

function open.post(message, bytes)
    if redis.call('HSETNX', messages, message, bytes) == 1 then
        redis.call('RPUSH', inbox, message)
    end
end

function open.inbox()
    local found = {}
    for at, message in ipairs(redis.call('LRANGE', inbox, 0, -1)) do
        found[at] = { message, redis.call('HGET', messages, message) }
    end
    return found
end

local function summary_of(name)
    local summary = redis.call('HMGET', key('thread', name),
        'graph', 'status', 'since', 'wake_at', 'awaits_signal')
    if summary[4] == '' then summary[4] = false end
    return summary[2] and summary
end

function open.summary() return summary_of(id) end

-- Looks at `count` ids after `id`. Gives the last of them if there may be more, and those to list.
function open.list(index, count, due)
    local ids = redis.call('ZRANGEBYLEX', key('index', index), '(' .. id, '+', 'LIMIT', 0, count)
    local found = {}
    for _, each in ipairs(ids) do
        local summary = summary_of(each)
        if not due or (summary[4] and tonumber(summary[4]) <= tonumber(due))
            or (summary[5] == '1' and redis.call('EXISTS', key('inbox', each)) == 1) then
            found[#found + 1] = { each, summary }
        end
    end
    return { ids[tonumber(count)] or false, found }
end

function fenced.renew(lease)
    redis.call('HSET', claim, 'expires', now() + lease)
end

function fenced.release()
    redis.call('DEL', claim)
end

function fenced.append(seq, bytes, graph, status, since, wake_at, awaits_signal)
    local _, after = bounds()
    if tonumber(seq) ~= after then return 'conflict' end
    -- A server that is out of memory refuses only a script's first write, and only if it adds data.
    redis.call('RPUSH', log, bytes)
    if not graph then return end
    unindex()
    redis.call('HSET', thread, 'graph', graph, 'status', status, 'since', since,
        'wake_at', wake_at, 'awaits_signal', awaits_signal)
    redis.call('ZADD', key('index', 'all'), 0, id)
    redis.call('ZADD', key('index', status), 0, id)
    if wake_at ~= '' or awaits_signal == '1' then
        redis.call('ZADD', key('index', 'waiting'), 0, id)
    end
end

function fenced.discard(ids)
    for message in string.gmatch(ids, '%d+') do
        if redis.call('HDEL', messages, message) == 1 then redis.call('LREM', inbox, 1, message) end
    end
end

function fenced.trim(seq, bytes)
    local first, after = bounds()
    seq = tonumber(seq)
    if seq < first or seq >= after then return 'conflict' end
    redis.call('LTRIM', log, seq - first, -1)
    redis.call('LSET', log, 0, bytes)
    redis.call('HSET', thread, 'first', seq)
end

function fenced.delete()
    unindex()
    redis.call('ZREM', key('index', 'all'), id)
    redis.call('UNLINK', thread, log, inbox, messages)
end

local name = ARGV[1]
if open[name] then return open[name](unpack(ARGV, 3)) end
if redis.call('HGET', claim, 'ticket') ~= ARGV[3] then return 'lost' end
return fenced[name](unpack(ARGV, 4))
