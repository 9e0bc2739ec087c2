-- Sends reads or writes from one wrk thread, and counts right and wrong replies.
--
--   reads FILE    FILE holds paths and their bodies, each ended by a zero byte
--   writes BYTES  every request stores that many bytes under a new key

right, wrong = 0, 0

local valid = {}
local sent = 0
local next_request

function init(args)
  if args[1] == "reads" then
    local requests = {}
    for path, body in assert(io.open(args[2], "rb")):read("*a"):gmatch("(%Z+)%z(%Z+)%z") do
      requests[#requests + 1] = wrk.format("GET", path)
      valid[body] = true
    end
    next_request = function() return requests[sent % #requests + 1] end
  else
    local value = string.rep("v", tonumber(args[2]))
    valid = { ["true"] = true, ["true\n"] = true }
    next_request = function() return wrk.format("PUT", "/v1/kv/write/" .. sent, nil, value) end
  end
end

function request()
  sent = sent + 1
  return next_request()
end

function response(status, _, body)
  if status == 200 and valid[body] then
    right = right + 1
  else
    wrong = wrong + 1
  end
end

local worker

function setup(thread)
  worker = thread
end

function done(summary)
  local errors = summary.errors
  local unanswered = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('{"right": %d, "wrong": %d, "seconds": %f}',
    worker:get("right"), worker:get("wrong") + unanswered, summary.duration / 1e6))
end
