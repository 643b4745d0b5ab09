-- Deletes the crawl's keys. With args.reason, writes an end marker for args.marker_ttl seconds.
if end_reason and args.reason then return 0 end
for _, host in ipairs(call('ZRANGE', 'hosts', 0, -1)) do call('UNLINK', 'line:' .. host) end
for _, worker in ipairs(call('ZRANGE', 'workers', 0, -1)) do call('UNLINK', 'leased:' .. worker) end
local counts = cjson.encode(call('HGETALL', 'counts'))
for key in string.gmatch(
  'entries places finished hosts delayed levels level_counts counts workers serials notes ' ..
  'versions pauses clock pushes_closed ended', '%S+'
) do
  call('UNLINK', key)
end
redis.call('HDEL', KEYS[2], args.name)
if args.reason then
  call('HSET', 'ended', 'reason', args.reason, 'info', args.info, 'counts', counts)
  call('EXPIRE', 'ended', args.marker_ttl)
end
return 0
