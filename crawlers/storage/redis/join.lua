if end_reason then return 0 end
local retained_ids = {}
for _, id in ipairs(args.retained_ids) do retained_ids[id] = true end
release_leases(args.worker, retained_ids)
if call('ZCOUNT', 'workers', now - args.worker_timeout, '+inf') == 0 then
  call('HSET', 'clock', 'tick', now)
end
record_heartbeat()
call('HSET', 'serials', args.worker, 0)
if call('HEXISTS', 'notes', args.epoch_key) == 0 then
  set_shared_state(args.epoch_key, args.epoch)
end
redis.call('HSETNX', KEYS[2], args.name, args.info)
flush_counts()
return 0
