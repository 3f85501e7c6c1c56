# For a cluster that needs no account, partition or module. `ice init site` shows every key.
warning_seconds: 120
