-- Renders the manifests in request bodies with libsartor, through LuaJIT's FFI.
local ffi = require("ffi")

-- From sartor.h, since LuaJIT has no preprocessor.
ffi.cdef([[
typedef struct sartor_engine sartor_engine;
typedef struct sartor_result sartor_result;
sartor_result *sartor_open(const char *const *options, sartor_engine **engine);
sartor_result *sartor_render(const sartor_engine *engine, const char *manifests, size_t length);
uint16_t sartor_result_http_status(const sartor_result *result);
const char *sartor_result_body(const sartor_result *result, size_t *length);
void sartor_result_free(sartor_result *result);
void sartor_close(sartor_engine *engine);
]])

-- Global, so that the library outlives the engine when nginx reloads.
local library = ffi.load("sartor", true)
local length = ffi.new("size_t[1]")
local engine

local function take(result)
  local text = library.sartor_result_body(result, length)
  local status, body = library.sartor_result_http_status(result), ffi.string(text, length[0])
  library.sartor_result_free(result)
  return status, body
end

local sartor = {}

-- For init_by_lua, so that bad policies stop nginx from starting. Each worker inherits the engine.
function sartor.open(options)
  local array, opened = ffi.new("const char *[?]", #options + 1), ffi.new("sartor_engine *[1]")
  for at, option in ipairs(options) do
    array[at - 1] = option
  end
  local status, body = take(library.sartor_open(array, opened))
  assert(status == 200, body)
  engine = ffi.gc(opened[0], library.sartor_close)
end

-- For access_by_lua.
function sartor.render_request()
  ngx.req.read_body()
  local manifests = ngx.req.get_body_data()
  if not manifests then
    -- nginx keeps a body that is over client_body_buffer_size in a file, and that must not pass unseen.
    return ngx.req.get_body_file() and ngx.exit(413)
  end
  local status, body = take(library.sartor_render(engine, manifests, #manifests))
  if status == 200 then
    return ngx.req.set_body_data(body)
  end
  ngx.status, ngx.header.content_type, ngx.header.content_length = status, "application/json", #body
  ngx.print(body)
  return ngx.exit(status)
end

return sartor
