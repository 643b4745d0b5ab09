remove_worker(args.worker)
flush_counts()
return 0
