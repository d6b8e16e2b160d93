-- For wrk: posts body.json, as the cluster's administrator if there is one.
dofile(io.open("cluster/token") and "token.lua" or "figures.lua")
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("body.json"):read("*a")
