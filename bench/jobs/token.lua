-- For wrk: reads as the cluster's administrator.
dofile("figures.lua")
wrk.headers["Authorization"] = "Bearer " .. io.open("cluster/token"):read("*l")
