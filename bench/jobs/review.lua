-- For wrk: posts review.json, then prints requests a second, p99 in milliseconds, and failures.
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("review.json"):read("*a")

function done(summary, latency)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("%f %f %d", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failures))
end
