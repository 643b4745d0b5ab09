-- Implements `CrawlQueue.sync`, which documents the contract.
-- KEYS[3] has the pushed start URLs, and ARGV[2] onwards are the values to remove from it.
local request = args.request

-- `finished` is a value of the hash of that name, or false.
local function uncount_finished(finished)
  if finished then add_count(math.floor(finished / 2), finished % 2, 0, -1) end
end

local function acknowledge_entry(id, state, is_page)
  local meta = get_metadata(id)
  if meta then
    is_page = meta[IS_PAGE]
    exit_state(id, meta)
    call('HDEL', 'places', id)
    call('HDEL', 'entries', id)
  else
    uncount_finished(call('HGET', 'finished', id))
  end
  call('HSET', 'finished', id, state * 2 + is_page)
  add_count(state, is_page, 0, 1)
end

local function get_pushed_type()
  local key_type = redis.call('TYPE', KEYS[3]).ok
  return (key_type == 'list' or key_type == 'set' or key_type == 'zset') and key_type
end

local function remove_pushed_urls()
  local key_type = get_pushed_type()
  for index = 2, key_type and #ARGV or 0 do
    if key_type == 'list' then
      redis.call('LREM', KEYS[3], args.reads_pushed_head and 1 or -1, ARGV[index])
    else
      redis.call(key_type == 'set' and 'SREM' or 'ZREM', KEYS[3], ARGV[index])
    end
  end
end

local function apply_changes()
  for _, change in ipairs(args.acknowledged) do acknowledge_entry(unpack(change)) end

  for _, change in ipairs(args.rescheduled) do
    local id, entry_json, delay = unpack(change)
    local meta = get_metadata(id)
    if meta and meta[WORKER] == args.worker then
      exit_state(id, meta)
      enter_state(id, meta, DELAYED, now + delay)
      call('HSET', 'entries', id, entry_json)
    end
  end

  local entry_count = #args.enqueued + #args.requeued + #args.restored
  local order = call('HINCRBY', 'clock', 'order', entry_count) - entry_count
  local function insert_entry(change, is_unbudgeted, previous_order)
    local id, is_page, rank, host, entry_json = unpack(change)
    order = order + 1
    enter_state(id, {WAITING, is_page, is_unbudgeted, rank, previous_order or order, host}, WAITING)
    call('HSET', 'entries', id, entry_json)
  end

  for _, change in ipairs(args.enqueued) do
    local id, is_page, rank = unpack(change)
    local meta = get_metadata(id)
    if not meta then
      if call('HEXISTS', 'finished', id) == 0 then insert_entry(change, is_page) end
    elseif meta[IS_UNBUDGETED] == 1 and is_page == 1 and rank < meta[RANK] then
      exit_state(id, meta)
      insert_entry(change, 1, meta[ORDER])
    end
  end

  for _, id in ipairs(args.suppressed) do
    local meta = get_metadata(id)
    local is_new = not meta and call('HEXISTS', 'finished', id) == 0
    if is_new or (meta and meta[IS_UNBUDGETED] == 1) then acknowledge_entry(id, SKIPPED, 1) end
  end

  for _, change in ipairs(args.requeued) do
    local id = change[1]
    uncount_finished(call('HGET', 'finished', id))
    call('HDEL', 'finished', id)
    if not get_metadata(id) then insert_entry(change, 0) end
  end

  for _, change in ipairs(args.restored) do
    local id, is_page = unpack(change)
    local finished = call('HGET', 'finished', id)
    if not get_metadata(id) and (not finished or math.floor(finished / 2) == SKIPPED) then
      uncount_finished(finished)
      call('HDEL', 'finished', id)
      insert_entry(change, is_page)
    end
  end

  for key, value in pairs(args.shared_state) do set_shared_state(key, value) end
  for host, seconds in pairs(args.pauses) do call('ZADD', 'pauses', 'GT', now + seconds, host) end
  if #ARGV > 1 then remove_pushed_urls() end
  for _, id in ipairs(call('ZRANGEBYSCORE', 'delayed', '-inf', now)) do requeue_entry(id) end
  call('ZREMRANGEBYSCORE', 'pauses', '-inf', now)
end

-- The entry is edited as text, because cjson would change its empty arrays and large numbers.
local function increment_crash_count(id)
  local entry_json = call('HGET', 'entries', id)
  local head, crash_count = string.match(entry_json, '^(.*), ?"crash_count": ?(%d+)}$')
  head = head or string.sub(entry_json, 1, -2)
  call('HSET', 'entries', id, head .. ',"crash_count":' .. (crash_count or 0) + 1 .. '}')
end

local function reclaim_leases()
  for _, worker in ipairs(call('ZRANGEBYSCORE', 'workers', '-inf', now - args.worker_timeout)) do
    for _, id in ipairs(call('SMEMBERS', 'leased:' .. worker)) do increment_crash_count(id) end
    remove_worker(worker)
  end
end

-- Returns {score, member} pairs in lease order, within the limits of each host.
local function list_candidates(hosts)
  local max_rank, candidates = math.huge, {}
  if request.by_level then
    max_rank = ((call('ZRANGE', 'levels', 0, 0)[1] or 0) + 1) * RANKS_PER_LEVEL - 1
  end
  for _, host in ipairs(hosts) do
    local capacity, rank_limit = unpack(request.hosts[host] or {request.per_host, math.huge})
    capacity = math.min(capacity, request.total)
    local pause = (call('ZSCORE', 'pauses', host) or 0) - now
    if capacity > 0 and (pause <= 0 or pause > request.max_pause) then
      local host_queue = call('ZRANGE', 'line:' .. host, 0, capacity - 1, 'WITHSCORES')
      for index = 1, #host_queue, 2 do
        local score = tonumber(host_queue[index + 1])
        -- This is negative for a budgeted entry, which has no rank limit.
        local rank = score - UNBUDGETED_SCORE
        if rank >= 0 then rank_limit = math.min(rank_limit, max_rank, rank + request.rank_span) end
        if rank > rank_limit then break end
        candidates[#candidates + 1] = {score, host_queue[index]}
      end
    end
  end
  table.sort(candidates, function(a, b) return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2]) end)
  return candidates
end

local function list_hosts_after(host)
  return call('ZRANGEBYLEX', 'hosts', '(' .. host, '+', 'LIMIT', 0, args.hosts_per_sync)
end

-- Returns the leased entries as comma-separated JSON, and the next sync's last_host.
local function lease_entries()
  local hosts = list_hosts_after(args.last_host)
  if #hosts == 0 then hosts = list_hosts_after('') end
  local budget, page_capacity, entries = request.max_pages, request.pages, {}
  for _, budgeted_count in ipairs(call('HMGET', 'counts', '010', '110', '210', '310', '410')) do
    budget = budget - (budgeted_count or 0)
  end
  for _, candidate in ipairs(list_candidates(hosts)) do
    local score, member = unpack(candidate)
    local is_page, id = tonumber(string.sub(member, 13, 13)), string.sub(member, 14)
    local cost = score >= UNBUDGETED_SCORE and 1 or 0
    if #entries < request.total and is_page <= page_capacity and cost <= math.max(0, budget) then
      local meta = get_metadata(id)
      exit_state(id, meta)
      meta[IS_UNBUDGETED] = 0
      enter_state(id, meta, LEASED)
      entries[#entries + 1] = call('HGET', 'entries', id)
      page_capacity, budget = page_capacity - is_page, budget - cost
    end
  end
  return table.concat(entries, ','), #hosts == args.hosts_per_sync and hosts[#hosts] or ''
end

-- Requeues the deferred entries if there is no other work, and returns whether it did.
local function requeue_deferred()
  local due_at = call('ZRANGE', 'delayed', 0, 0, 'WITHSCORES')[2]
  if not due_at or tonumber(due_at) < args.deferred or request.pages == 0 then return false end
  if call('ZCOUNT', 'pauses', now, now + request.max_pause) > 0 then return false end
  for _, leased_count in ipairs(call('HMGET', 'counts', '200', '210')) do
    if tonumber(leased_count or 0) > 0 then return false end
  end
  for _, id in ipairs(call('ZRANGE', 'delayed', 0, -1)) do requeue_entry(id) end
  flush_counts()
  return true
end

-- Values stay in the key until they are acknowledged, so a lock admits one reader at a time.
local function read_pushed_urls()
  local lock_key, count = KEYS[3] .. ':reader', request.pushed_count
  if redis.call('GET', lock_key) == args.worker then redis.call('DEL', lock_key) end
  if count == 0 or call('EXISTS', 'pushes_closed') == 1 then return {} end
  local key_type = get_pushed_type()
  if not key_type then return {} end
  if not redis.call('SET', lock_key, args.worker, 'NX', 'EX', args.worker_timeout) then return {} end
  if key_type == 'set' then return redis.call('SRANDMEMBER', KEYS[3], count) end
  if key_type == 'zset' then return redis.call('ZREVRANGE', KEYS[3], 0, count - 1) end
  if args.reads_pushed_head then return redis.call('LRANGE', KEYS[3], 0, count - 1) end
  local values, reversed = redis.call('LRANGE', KEYS[3], -count, -1), {}
  for index = #values, 1, -1 do reversed[#reversed + 1] = values[index] end
  return reversed
end

-- Without this, a worker could enqueue a value into a queue that another is about to delete.
local function close_pushes()
  if not request.closes_pushes or get_pushed_type() then return 0 end
  call('SET', 'pushes_closed', 1, 'EX', args.worker_timeout)
  return 1
end

if end_reason then return {'ended', end_reason, call('HGET', 'ended', 'counts')} end
if tonumber(call('HGET', 'serials', args.worker)) ~= args.sequence then return {'out of sync'} end
call('HINCRBY', 'serials', args.worker, 1)
-- A gap of more than 5 seconds means that no worker was running, and is not counted.
local interval = math.max(0, math.min(now - call('HGET', 'clock', 'tick'), 5))
local elapsed = call('HINCRBYFLOAT', 'clock', 'elapsed', string.format('%f', interval))
call('HSET', 'clock', 'tick', now)
record_heartbeat()
apply_changes()
reclaim_leases()
flush_counts()
local entries, last_host = '', args.last_host
if request.total > 0 then
  entries, last_host = lease_entries()
  if entries == '' and requeue_deferred() then entries, last_host = lease_entries() end
end
flush_counts()

local shared_state, pauses = {}, {}
for _, key in ipairs(call('ZRANGEBYSCORE', 'versions', '(' .. args.state_version, '+inf')) do
  shared_state[key] = call('HGET', 'notes', key)
end
local paused = call('ZRANGE', 'pauses', 0, -1, 'WITHSCORES')
for index = 1, #paused, 2 do pauses[paused[index]] = paused[index + 1] - now end
local snapshot = {
  shared_state = shared_state,
  pauses = pauses,
  state_version = tonumber(call('HGET', 'clock', 'version')),
  counts = call('HGETALL', 'counts'),
  elapsed = tonumber(elapsed),
  last_host = last_host,
}
return {'ok', cjson.encode(snapshot), '[' .. entries .. ']', read_pushed_urls(), close_pushes()}
