-- Sends reads or writes from one wrk thread, and counts right and wrong replies.
--
--   reads FILE     FILE holds paths and their bodies, each ended by a zero byte
--   changing FILE  likewise, but a body may have grown
--   writes BYTES   every request stores that many bytes under a new key
--   flood BYTES    likewise, but it may be shed
--   etcd BYTES     likewise, in etcd

right, wrong, shed = 0, 0, 0

local valid = {}
local is_valid = function(body) return valid[body] end
local sent = 0
local next_request, may_shed

function init(args)
  may_shed = args[1] == "flood"
  if args[1] == "reads" or args[1] == "changing" then
    local requests, shortest = {}, math.huge
    for path, body in assert(io.open(args[2], "rb")):read("*a"):gmatch("(%Z+)%z(%Z+)%z") do
      requests[#requests + 1] = wrk.format("GET", path)
      valid[body] = true
      shortest = math.min(shortest, #body)
    end
    if args[1] == "changing" then
      is_valid = function(body) return #body >= shortest and body:find("}]", -3, true) end
    end
    next_request = function() return requests[sent % #requests + 1] end
  elseif args[1] == "etcd" then
    -- Keys and values are in base64, of which twelve digits are a valid piece.
    local value = string.rep("dnZ2", math.ceil(tonumber(args[2]) / 3))
    is_valid = function(body) return body:find('"revision"', 1, true) end
    next_request = function()
      return wrk.format("POST", "/v3/kv/put", nil, string.format('{"key":"%012d","value":"%s"}', sent, value))
    end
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
  if status == 200 and is_valid(body) then
    right = right + 1
  elseif may_shed and status == 503 and body:find("was not made", 1, true) then
    shed = shed + 1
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
  print(string.format('{"right": %d, "wrong": %d, "shed": %d, "seconds": %f}',
    worker:get("right"), worker:get("wrong") + unanswered, worker:get("shed"), summary.duration / 1e6))
end
