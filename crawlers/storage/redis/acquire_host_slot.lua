-- Returns 0 if the slot was reserved, or else the milliseconds to wait.
local pause = (call('ZSCORE', 'pauses', args.host) or 0) - now
if pause > 0 then return math.ceil(pause * 1000) end
local slot_key = 'turn:' .. args.host
if call('SET', slot_key, 1, 'NX', 'PX', math.max(1, math.ceil(args.interval * 1000))) then return 0 end
return math.max(1, call('PTTL', slot_key))
