if call('ZSCORE', 'workers', args.worker) then record_heartbeat() end
return 0
