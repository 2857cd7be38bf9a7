-- A server that is out of memory refuses only a script's first write, and only if it adds data.

local thread, log, lease = key('thread', id), key('log', id), key('lease', id)
local MIGRATED = 'migrated to schema version 2'

local function index(name, member, score)
    if score then
        redis.call('ZADD', key('index', name), score, member)
    else
        redis.call('ZREM', key('index', name), member)
    end
end

-- Brings the indexes by time up to date. Says whether the thread is due, or has a timer.
local function review(name)
    local wake_at, since, ttl = unpack(redis.call('HMGET', key('thread', name), 'wake_at', 'since', 'ttl'))
    local due_at = has_awaited_message(name) and '-inf' or tonumber(wake_at)
    index('due', name, due_at)
    index('expiry', name, tonumber(ttl) and since + ttl)
    return due_at ~= nil
end

-- A user who may not publish leaves its watchers to their timers.
local function announce(name, notice, released)
    local concerns_all = review(name)
        or released and redis.call('HGET', key('thread', name), 'status') == 'running'
    redis.pcall('PUBLISH', 'agentflow:news', notice .. (concerns_all and '!' or ''))
end

local function enqueue(name, message, topic, bytes)
    local mail = key('mail', name)
    if redis.call('HSETNX', mail, message, bytes) == 0 then return end
    local member = topic .. string.format('%016x', redis.call('HINCRBY', mail, 'posted', 1)) .. message
    redis.call('HSET', mail, 'place:' .. message, member)
    redis.call('ZADD', key('queue', name), 0, member)
end

local function dequeue(message)
    local mail, queue = key('mail', id), key('queue', id)
    local member = redis.call('HGET', mail, 'place:' .. message)
    if not member then return end
    redis.call('HDEL', mail, message, 'place:' .. message)
    redis.call('ZREM', queue, member)
    if redis.call('EXISTS', queue) == 0 then redis.call('DEL', mail) end
end

-- Brings one thread to schema 2. `known` has the new id and the topic of each of its old messages;
-- if one is missing, this changes nothing and gives false.
local function adopt(name, known)
    if not is_migrated(name) then
        local summary, claim, messages = key('thread', name), key('claim', name), key('messages', name)
        local waiting = redis.call('LRANGE', key('inbox', name), 0, -1)
        for _, message in ipairs(waiting) do
            if not known[message] then return false end
        end
        local ticket, expires = unpack(redis.call('HMGET', claim, 'ticket', 'expires'))
        redis.call('SET', claim, MIGRATED)
        if ticket then redis.call('HSET', key('lease', name), 'ticket', ticket, 'expires', expires) end
        for _, message in ipairs(waiting) do
            enqueue(name, known[message][1], known[message][2], redis.call('HGET', messages, message))
        end
        redis.call('SET', messages, MIGRATED)
        redis.call('DEL', key('inbox', name))
        local since, awaits_signal = unpack(redis.call('HMGET', summary, 'since', 'awaits_signal'))
        if not since then
            redis.call('DEL', key('log', name), summary)
            return true
        end
        local awaits = awaits_signal == '1' and '0000000000000000' or ''
        redis.call('HSET', summary, 'created_at', since, 'awaits', awaits)
        redis.call('HDEL', summary, 'awaits_signal')
        index('threads', name, 0)
        review(name)
    end
    index('all', name, nil)
    return true
end

function calls.adopt()
    local known = {}
    for old, new, topic in take_each(3) do known[old] = { new, topic } end
    return adopt(id, known) and 1 or 0
end

-- Migrates some of the threads that `index:all` still has. Gives those that have messages, and so
-- need `adopt`, or nothing once there are no more.
function calls.migrate()
    if is_all_migrated() then return false end
    local names, left = redis.call('ZRANGE', key('index', 'all'), 0, take() - 1), {}
    for _, name in ipairs(names) do
        if not adopt(name, {}) then left[#left + 1] = name end
    end
    if #names > 0 then return left end
    redis.call('SET', key('index', 'waiting'), MIGRATED)
    return false
end

function calls.is_all_migrated() return is_all_migrated() and 1 or 0 end

-- The three calls below give nothing if the thread needs `adopt` first.

function calls.acquire()
    if not is_migrated(id) and not adopt(id, {}) then return false end
    local ticket, millis, displace = take(), take(), take()
    local holder, is_live = holder_of(id)
    if is_live and holder ~= displace then return { 0, holder, false, 0 } end
    redis.call('HSET', lease, 'ticket', ticket, 'expires', now() + millis)
    return { 1, holder, calls.head(), redis.call('EXISTS', key('queue', id)) }
end

function calls.post()
    local notice, message, topic, bytes = take(), take(), take(), take()
    if not is_migrated(id) and not adopt(id, {}) then return false end
    enqueue(id, message, topic, bytes)
    announce(id, notice, false)
    return 1
end

-- Takes the fields to set, those to remove, and the time of the change.
local function amend()
    for field, value in take_each(2) do redis.call('HSET', thread, field, value) end
    for field in take_each(1) do redis.call('HDEL', thread, field) end
    for at in take_each(1) do
        if tonumber(at) > tonumber(redis.call('HGET', thread, 'since')) then
            redis.call('HSET', thread, 'since', at)
        end
    end
end

function calls.amend()
    if not has_log(id) then return {} end
    if not is_migrated(id) and not adopt(id, {}) then return false end
    amend()
    review(id)
    return calls.summary()
end

local function holds(name, ticket) return redis.call('HGET', key('lease', name), 'ticket') == ticket end

local function release(name, notice)
    redis.call('DEL', key('lease', name))
    if redis.call('EXISTS', key('thread', name), key('queue', name)) == 0 then
        redis.call('DEL', key('claim', name), key('messages', name))
    end
    announce(name, notice, true)
end

function calls.renew()
    local held = {}
    for name, ticket, millis in take_each(3) do
        held[#held + 1] = holds(name, ticket) and 1 or 0
        if held[#held] == 1 then
            -- Removing first lets a server that is out of memory renew too.
            redis.call('HDEL', key('lease', name), 'expires')
            redis.call('HSET', key('lease', name), 'expires', now() + millis)
        end
    end
    return held
end

function calls.release()
    for name, ticket, notice in take_each(3) do
        if holds(name, ticket) then release(name, notice) end
    end
end

-- These take a ticket first, and give 'lost', 'conflict' or nothing.
local fenced = {}

function fenced.commit()
    local _, after = bounds()
    local first, needs_log = tonumber(take()), take() == '1'
    if first and first ~= after or not first and after == 0 and needs_log then return 'conflict' end
    for bytes in take_each(1) do redis.call('RPUSH', log, bytes) end
    if taken == #ARGV then return end

    for attachment, bytes in take_each(2) do
        redis.call('HSETNX', key('attachments', id), attachment, bytes)
    end
    for status, since in take_each(2) do
        redis.call('HSETNX', thread, 'created_at', since)
        local before = redis.call('HGET', thread, 'status')
        if before then index(before, id, nil) end
        index(status, id, 0)
        index('threads', id, 0)
    end
    amend()
    for message in take_each(1) do dequeue(message) end
    local notice, is_news, releases = take(), take() == '1', take() == '1'
    if releases then
        release(id, notice)
    elseif is_news then
        announce(id, notice, false)
    else
        review(id)
    end
end

function fenced.trim()
    local first, after = bounds()
    local seq = tonumber(take())
    if seq < first or seq >= after then return 'conflict' end
    redis.call('LTRIM', log, seq - first, -1)
    redis.call('LSET', log, 0, take())
    redis.call('HSET', thread, 'first', seq)
    for attachment in take_each(1) do redis.call('HDEL', key('attachments', id), attachment) end
end

function fenced.delete()
    local notice = take()
    for topic in take_each(1) do
        if has_topic(id, topic) then return 'conflict' end
    end
    local status = redis.call('HGET', thread, 'status')
    if status then index(status, id, nil) end
    index('threads', id, nil)
    redis.call('UNLINK', thread, log, key('mail', id), key('queue', id), key('attachments', id))
    announce(id, notice, false)
end

local name = ARGV[1]
if calls[name] then return calls[name]() end
if not holds(id, take()) then return 'lost' end
return fenced[name]()
