function calls.summary() return redis.call('HGETALL', key('thread', id)) end

function calls.head()
    local _, after = bounds()
    if after == 0 then return false end
    return { calls.summary(), after - 1, redis.call('LINDEX', key('log', id), -1) }
end

-- The first number in the log, and as much of the range that is asked for as the log has.
local function take_range()
    local first, after = bounds()
    local from = math.max(tonumber(take()), first)
    return first, from, math.min(tonumber(take()), after)
end

function calls.read()
    local first, from, to = take_range()
    if from >= to then return { 0, {} } end
    return { from, redis.call('LRANGE', key('log', id), from - first, to - first - 1) }
end

function calls.read_back()
    local first, from, to = take_range()
    local left, found = tonumber(take()), {}
    for seq = to - 1, from, -1 do
        local record = redis.call('LINDEX', key('log', id), seq - first)
        left = left - #record
        if left < 0 and #found > 0 then break end
        found[#found + 1] = record
    end
    for at = 1, #found / 2 do
        found[at], found[#found + 1 - at] = found[#found + 1 - at], found[at]
    end
    return { to - #found, found }
end

function calls.attachment() return redis.call('HGET', key('attachments', id), take()) end

-- All the messages of a thread that is not migrated, which have no topics yet.
function calls.old_inbox()
    local found = {}
    for at, message in ipairs(redis.call('LRANGE', key('inbox', id), 0, -1)) do
        found[at] = { message, redis.call('HGET', key('messages', id), message) }
    end
    return found
end

function calls.inbox()
    if not is_migrated(id) then return { 0, calls.old_inbox() } end
    local topic, found = take(), {}
    for at, member in ipairs(queued(id, topic, topic, take())) do
        local message = string.sub(member, 33)
        found[at] = { message, redis.call('HGET', key('mail', id), message) }
    end
    return { 1, found }
end

-- So many ids after `id`, from an index that is sorted by them.
function calls.ids()
    local index = key('index', take())
    if is_text(index) then return {} end
    return redis.call('ZRANGEBYLEX', index, '(' .. id, '+', 'LIMIT', 0, take())
end

-- The ids up to a time, from an index that is sorted by times.
function calls.ids_by()
    local index = key('index', take())
    return redis.call('ZRANGEBYSCORE', index, '-inf', take())
end

function calls.rows()
    local found = {}
    for name in take_each(1) do
        local ticket, is_live = holder_of(name)
        local summary = redis.call('HGETALL', key('thread', name))
        found[#found + 1] = { summary, has_awaited_message(name) and 1 or 0, is_live and ticket }
    end
    return found
end
