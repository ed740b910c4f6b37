// The sampler's face in JavaScript; types/addon.d.ts is its contract.
#include <napi.h>

#include <map>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "call_gate.h"
#include "platform.h"
#include "sampler.h"

namespace watchgpu {
namespace {

// Plain N-API, because node-addon-api aborts the process when a call fails in a worker that is being terminated.
void CallWithReading(napi_env env, napi_value callback, void*, void* data) {
  const std::string* json = static_cast<std::string*>(data);
  napi_value text, receiver;
  if (env != nullptr && napi_create_string_utf8(env, json->data(), json->size(), &text) == napi_ok &&
      napi_get_undefined(env, &receiver) == napi_ok) {
    napi_call_function(env, receiver, callback, 1, &text, nullptr);
  }
  delete json;
}

// One client of the sampler. It closes itself when its environment ends, before Node frees the channel.
class Connection {
 public:
  Connection(Napi::Env env, Napi::Function on_reading, bool watching) : env_(env) {
    const Napi::String name = Napi::String::New(env, "watchgpu");
    const napi_status status = napi_create_threadsafe_function(env, on_reading, nullptr, name, 0, 1, nullptr, nullptr,
                                                               nullptr, CallWithReading, &channel_);
    if (status != napi_ok) throw Napi::Error::New(env, "Cannot open a channel to the sampling thread");
    // The caller's timers decide whether the process stays alive.
    napi_unref_threadsafe_function(env, channel_);
    try {
      id_ = Sampler::Shared().Attach(watching, [channel = channel_](std::string json) {
        auto* data = new std::string(std::move(json));
        if (napi_call_threadsafe_function(channel, data, napi_tsfn_nonblocking) != napi_ok) delete data;
      });
    } catch (const std::system_error& error) {
      napi_release_threadsafe_function(channel_, napi_tsfn_release);
      throw Napi::Error::New(env, std::string("Cannot start the sampling thread: ") + error.what());
    }
    // Cleanup hooks run in reverse order, so ours runs before the channel's.
    napi_add_env_cleanup_hook(env, CloseWithEnvironment, this);
  }

  Sampler::ClientId id() const { return id_; }

  void Close() {
    if (channel_ == nullptr) return;
    Sampler::Shared().Detach(id_);
    napi_remove_env_cleanup_hook(env_, CloseWithEnvironment, this);
    napi_release_threadsafe_function(channel_, napi_tsfn_release);
    channel_ = nullptr;
  }

  ~Connection() { Close(); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

 private:
  static void CloseWithEnvironment(void* self) { static_cast<Connection*>(self)->Close(); }

  napi_env env_;
  napi_threadsafe_function channel_ = nullptr;
  Sampler::ClientId id_ = 0;
};

// The open connections of one environment: the main thread's, or a worker's.
using Connections = std::map<Sampler::ClientId, std::unique_ptr<Connection>>;

Connections& ConnectionsOf(const Napi::CallbackInfo& info) { return *info.Env().GetInstanceData<Connections>(); }

Sampler::ClientId OpenId(const Napi::CallbackInfo& info) {
  const auto id = static_cast<Sampler::ClientId>(info[0].As<Napi::Number>().Int64Value());
  if (ConnectionsOf(info).count(id) == 0) throw Napi::Error::New(info.Env(), "The connection is closed");
  return id;
}

Napi::Value Open(const Napi::CallbackInfo& info) {
  auto connection = std::make_unique<Connection>(info.Env(), info[0].As<Napi::Function>(), info[1].As<Napi::Boolean>());
  const Sampler::ClientId id = connection->id();
  ConnectionsOf(info)[id] = std::move(connection);
  return Napi::Number::New(info.Env(), static_cast<double>(id));
}

void Close(const Napi::CallbackInfo& info) { ConnectionsOf(info).erase(OpenId(info)); }

void Request(const Napi::CallbackInfo& info) { Sampler::Shared().RequestReading(OpenId(info)); }

void Select(const Napi::CallbackInfo& info) {
  const auto list = info[1].As<Napi::Uint32Array>();
  Sampler::Shared().SelectDevices(OpenId(info), std::vector<unsigned>(list.Data(), list.Data() + list.ElementLength()));
}

Napi::Value TakeRanges(const Napi::CallbackInfo& info) {
  return Napi::String::New(info.Env(), RangesToJson(Sampler::Shared().TakeRanges(OpenId(info))));
}

Napi::Value BlockedMs(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), static_cast<double>(CallGate::BlockedMs()));
}

Napi::Value CountInputReads(const Napi::CallbackInfo& info) {
  const int64_t count = platform::CountInputReads();
  return count < 0 ? info.Env().Null() : Napi::Number::New(info.Env(), static_cast<double>(count));
}

#ifdef _WIN32
std::string ToJson(const platform::Process& process) {
  return "{\"pid\":" + std::to_string(process.pid) + ",\"parent\":" + std::to_string(process.parent) +
         ",\"start\":" + std::to_string(process.start) + ",\"hasEnded\":" + (process.has_ended ? "true" : "false") +
         ",\"privateBytes\":" + (process.private_bytes ? std::to_string(*process.private_bytes) : "null") + "}";
}

Napi::Value ListAsJson(Napi::Env env, const std::vector<platform::Process>& processes) {
  std::string items;
  for (const platform::Process& process : processes) items += (items.empty() ? "" : ",") + ToJson(process);
  return Napi::String::New(env, "[" + items + "]");
}

uint32_t PidFrom(Napi::Value value) { return value.As<Napi::Number>().Uint32Value(); }

int64_t StartFrom(Napi::Value value) { return value.As<Napi::Number>().Int64Value(); }

platform::JobObject& JobFrom(Napi::Value value) { return *value.As<Napi::External<platform::JobObject>>().Data(); }

Napi::Value ReadProcess(const Napi::CallbackInfo& info) {
  const auto process = platform::ReadProcess(PidFrom(info[0]));
  return Napi::String::New(info.Env(), process ? ToJson(*process) : "null");
}

Napi::Value ListProcesses(const Napi::CallbackInfo& info) { return ListAsJson(info.Env(), platform::ListProcesses()); }

void EndProcess(const Napi::CallbackInfo& info) { platform::EndProcess(PidFrom(info[0]), StartFrom(info[1])); }

Napi::Value OpenJob(const Napi::CallbackInfo& info) {
  return Napi::External<platform::JobObject>::New(info.Env(), new platform::JobObject(),
                                                  [](Napi::Env, platform::JobObject* job) { delete job; });
}

void AddToJob(const Napi::CallbackInfo& info) { JobFrom(info[0]).Add(PidFrom(info[1]), StartFrom(info[2])); }

Napi::Value ListJob(const Napi::CallbackInfo& info) { return ListAsJson(info.Env(), JobFrom(info[0]).Members()); }

void CloseJob(const Napi::CallbackInfo& info) { JobFrom(info[0]).Close(); }
#endif

// A worker can be terminated while it loads us. Defining properties then fails, which must not abort the process.
template <auto function>
void Export(Napi::Env env, Napi::Object exports, const char* name) {
  napi_set_named_property(env, exports, name, Napi::Function::New<function>(env, name));
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  platform::KeepAddonLoaded();
  env.SetInstanceData(new Connections());
  Export<Open>(env, exports, "open");
  Export<Close>(env, exports, "close");
  Export<Request>(env, exports, "request");
  Export<Select>(env, exports, "select");
  Export<TakeRanges>(env, exports, "takeRanges");
  Export<BlockedMs>(env, exports, "blockedMs");
  Export<CountInputReads>(env, exports, "countInputReads");
#ifdef _WIN32
  Export<ReadProcess>(env, exports, "readProcess");
  Export<ListProcesses>(env, exports, "listProcesses");
  Export<EndProcess>(env, exports, "endProcess");
  Export<OpenJob>(env, exports, "openJob");
  Export<AddToJob>(env, exports, "addToJob");
  Export<ListJob>(env, exports, "listJob");
  Export<CloseJob>(env, exports, "closeJob");
#endif
  return exports;
}

}  // namespace

NODE_API_MODULE(watchgpu, Init)

}  // namespace watchgpu
