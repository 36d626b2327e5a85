-- Argo CD's health check for all four kinds of eks.drover.dev. It uses no Lua library, since Argo CD opens few.
-- Argo CD reports an object that is being deleted as Progressing, and does not run this.
local status = obj.status or {}

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(name, value)
  return conditions[name] ~= nil and conditions[name].status == value
end

local function report(health, name)
  local condition = conditions[name]
  return { status = health, message = (condition.reason or name) .. ": " .. (condition.message or "") }
end

-- Conditions from before the last edit say nothing about it.
local current = status.observedGeneration == obj.metadata.generation

if current and is("Stalled", "True") then
  return report("Degraded", "Stalled")
end
if not current or conditions.Ready == nil then
  return { status = "Progressing", message = "Waiting for drover to see this generation" }
end
local waits_for_a_person = {
  AwaitingApproval = true, AwaitingPromotion = true, Paused = true, Halted = true, WouldNotFinish = true,
}
if is("UpToDate", "False") and waits_for_a_person[conditions.UpToDate.reason] then
  return report("Suspended", "UpToDate")
end
if is("Reconciling", "True") then
  return report("Progressing", "Reconciling")
end
if not is("Ready", "True") then
  return report("Progressing", "Ready")
end
-- A wait for a window needs no one, and must not hold up later sync waves for days.
if is("UpToDate", "False") then
  return report("Healthy", "UpToDate")
end
return report("Healthy", "Ready")
