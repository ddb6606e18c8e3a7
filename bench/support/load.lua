-- Cycles through ready-made requests, one to a line in hexadecimal, from a given one. It prints the result as JSON.
local requests, at = {}, 0

function init(args)
  at = tonumber(args[2])
  for line in io.lines(args[1]) do
    requests[#requests + 1] = line:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests":%d,"rate":%f,"p50":%f,"p99":%f,"errors":%d}\n',
    summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
