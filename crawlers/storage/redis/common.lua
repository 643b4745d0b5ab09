-- The prelude of every script. KEYS[1] is the crawl's key prefix, KEYS[2] the hash of unfinished
-- crawls, and ARGV[1] the arguments as JSON. An entry's id is a digest of its key, and its flags
-- is_page and is_unbudgeted are 0 or 1. These keys are part of the stored format:
--
--   entries        hash   id -> the JSON of an unfinished entry
--   places         hash   id -> metadata: [state, is_page, is_unbudgeted, rank, order, host, worker]
--   finished       hash   id -> state * 2 + is_page
--   line:HOST      zset   the host's waiting entries as order .. is_page .. id; budgeted first, by rank
--   hosts          zset   the hosts that have waiting entries
--   delayed        zset   id -> due time
--   leased:WORKER  set    ids
--   levels         zset   the levels that have unfinished pages
--   level_counts   hash   level -> number of unfinished pages
--   counts         hash   state .. is_page .. is_unbudgeted -> number of entries
--   workers        zset   worker -> time of its last heartbeat
--   serials        hash   worker -> sequence number of its last sync
--   notes          hash   the shared state; the zset `versions` orders its changes
--   pauses         zset   host -> end of its pause
--   turn:HOST      string exists while the host's slot is reserved
--   pushes_closed  string exists while no worker may read pushed start URLs
--   clock          hash   elapsed, tick, order, version
--   ended          hash   the end marker: reason, info, counts
local WAITING, DELAYED, LEASED, SKIPPED = 0, 1, 2, 5
local STATE, IS_PAGE, IS_UNBUDGETED, RANK, ORDER, HOST, WORKER = 1, 2, 3, 4, 5, 6, 7
local RANKS_PER_LEVEL, UNBUDGETED_SCORE = 2 ^ 24, 2 ^ 50

local prefix, args = KEYS[1], cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local function call(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

local count_deltas, level_deltas = {}, {}

local function add_count(state, is_page, is_unbudgeted, delta)
  local field = state .. is_page .. is_unbudgeted
  count_deltas[field] = (count_deltas[field] or 0) + delta
end

local function count_entry(meta, delta)
  add_count(meta[STATE], meta[IS_PAGE], meta[IS_UNBUDGETED], delta)
  if meta[IS_PAGE] == 1 then
    local level = math.floor(meta[RANK] / RANKS_PER_LEVEL)
    level_deltas[level] = (level_deltas[level] or 0) + delta
  end
end

local function flush_counts()
  for field, delta in pairs(count_deltas) do call('HINCRBY', 'counts', field, delta) end
  for level, delta in pairs(level_deltas) do
    if call('HINCRBY', 'level_counts', level, delta) > 0 then
      call('ZADD', 'levels', level, level)
    else
      call('ZREM', 'levels', level)
      call('HDEL', 'level_counts', level)
    end
  end
  count_deltas, level_deltas = {}, {}
end

-- Returns false unless the entry is unfinished.
local function get_metadata(id)
  local stored = call('HGET', 'places', id)
  return stored and cjson.decode(stored)
end

-- Redis sorts members of equal score as strings, so the insertion order comes first.
local function format_member(id, meta)
  return string.format('%012x', meta[ORDER]) .. meta[IS_PAGE] .. id
end

-- A state transition is exit_state followed by enter_state.
local function exit_state(id, meta)
  count_entry(meta, -1)
  if meta[STATE] == WAITING then
    local host_queue = 'line:' .. meta[HOST]
    call('ZREM', host_queue, format_member(id, meta))
    if call('EXISTS', host_queue) == 0 then call('ZREM', 'hosts', meta[HOST]) end
  elseif meta[STATE] == DELAYED then
    call('ZREM', 'delayed', id)
  else
    call('SREM', 'leased:' .. meta[WORKER], id)
  end
end

local function enter_state(id, meta, state, due_at)
  meta[STATE], meta[WORKER] = state, state == LEASED and args.worker or ''
  count_entry(meta, 1)
  call('HSET', 'places', id, cjson.encode(meta))
  if state == WAITING then
    local score = meta[IS_UNBUDGETED] * UNBUDGETED_SCORE + meta[RANK]
    call('ZADD', 'line:' .. meta[HOST], score, format_member(id, meta))
    call('ZADD', 'hosts', 0, meta[HOST])
  elseif state == DELAYED then
    call('ZADD', 'delayed', due_at, id)
  else
    call('SADD', 'leased:' .. args.worker, id)
  end
end

local function requeue_entry(id)
  local meta = get_metadata(id)
  exit_state(id, meta)
  enter_state(id, meta, WAITING)
end

local function release_leases(worker, retained_ids)
  for _, id in ipairs(call('SMEMBERS', 'leased:' .. worker)) do
    if not retained_ids[id] then requeue_entry(id) end
  end
end

local function remove_worker(worker)
  release_leases(worker, {})
  call('ZREM', 'workers', worker)
  call('HDEL', 'serials', worker)
end

local function record_heartbeat()
  -- A long gap may have been a server outage, so it extends the timeout of every worker.
  local gap = now - (call('ZSCORE', 'workers', args.worker) or now)
  if gap > args.worker_timeout / 3 then
    for _, worker in ipairs(call('ZRANGE', 'workers', 0, -1)) do
      call('ZADD', 'workers', math.min(now, call('ZSCORE', 'workers', worker) + gap), worker)
    end
  end
  call('ZADD', 'workers', now, args.worker)
end

local function set_shared_state(key, value)
  call('HSET', 'notes', key, value)
  call('ZADD', 'versions', call('HINCRBY', 'clock', 'version', 1), key)
end

local end_reason = call('HGET', 'ended', 'reason')
