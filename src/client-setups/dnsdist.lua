-- `kubedoh client-config dnsdist` puts a table called `settings` above this text.
setSecurityPollSuffix("")
setLocal(settings.listen)
getPool(""):setCache(newPacketCache(100000, {temporaryFailureTTL = 1}))

local function addBackend(address)
  local server = newServer({
    address = (address:find(":") and "[" .. address .. "]" or address) .. ":" .. settings.port,
    tls = "openssl",
    subjectName = settings.host,
    dohPath = settings.path,
    caStore = settings.caFile,
    validateCertificates = true,
    -- A check each second is 86,400 requests a day, so an address is checked only once queries to it time out.
    healthCheckMode = "lazy",
    lazyHealthCheckMode = "TimeoutOnly",
    lazyHealthCheckFailedInterval = 5,
    -- The Worker refuses this class by itself, which shows that it is up whatever the state of its upstreams.
    checkClass = DNSClass.CHAOS,
    checkTimeout = 3000,
  })
  -- Lazy checks came with dnsdist 1.8. Older versions would check each second, so there the checks are turned off.
  if not server.setLazyAuto then server:setUp() end
end

-- A backend must be an address, so the name is resolved once, at start-up.
-- Only the first IP version that gives any address is used.
for _, version in ipairs({4, 6}) do
  for line in io.popen("getent ahostsv" .. version .. " -- " .. settings.host):lines() do
    local address = line:match("^(%S+)%s+STREAM")
    if address then addBackend(address) end
  end
  if #getServers() > 0 then break end
end
if #getServers() == 0 then error("cannot resolve " .. settings.host) end
