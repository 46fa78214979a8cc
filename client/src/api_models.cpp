// The C API's functions for models.

#include "client/src/api.hpp"
#include "client/src/model.hpp"
#include "proto/control/model_files.hpp"

using namespace gp;
using namespace gp::client;

struct gpupool_model {
  Model value;
};

namespace {

ModelSource::Options model_options_of(const gpupool_setting* settings, size_t count) {
  ModelSource::Options options;
  for (const gpupool_setting& each : required(settings, count)) options[&required(each.name)] = &required(each.value);
  return options;
}

gpupool_status run_model(const gpupool_model* model, size_t input_count, const gpupool_model_input* inputs,
                         size_t output_count, const char* const* output_names, gpupool_array** outputs, bool packs) {
  return guarded(model != nullptr ? std::string_view(model->value.name()) : "model", [&] {
    const gpupool_model_info& info = required(model).value.info();
    std::vector<Model::Input> given;
    for (const gpupool_model_input& input : required(inputs, input_count)) {
      given.push_back({&required(input.name), array_of(input.array)});
    }
    if (output_names == nullptr && output_count != info.output_count) {
      fail(Code::kInvalidValue, "the model has ", info.output_count, " outputs, not ", output_count);
    }
    const std::span slots = required(outputs, output_count);
    std::vector<std::string_view> wanted;
    wanted.reserve(output_count);
    for (size_t index = 0; index < output_count; ++index) {
      wanted.emplace_back(output_names != nullptr ? &required(output_names[index]) : info.outputs[index].name);
    }
    std::vector<std::unique_ptr<gpupool_array>> made;
    for (Array& result : model->value.run(given, wanted, packs)) {
      made.push_back(std::make_unique<gpupool_array>(gpupool_array{std::move(result)}));
    }
    for (size_t index = 0; index < slots.size(); ++index) slots[index] = made[index].release();
  });
}

}  // namespace

gpupool_status gpupool_model_open(gpupool_client* client, const char* path, size_t option_count,
                                  const gpupool_setting* options, gpupool_model** model) {
  return guarded(or_else(path, "model"), model, [&] {
    return Model(client_of(client), ModelSource(&required(path), model_options_of(options, option_count)));
  });
}

gpupool_status gpupool_model_create(gpupool_client* client, const void* data, size_t bytes, const char* data_folder,
                                    size_t option_count, const gpupool_setting* options, gpupool_model** model) {
  return guarded("model", model, [&] {
    return Model(client_of(client), ModelSource(required(static_cast<const std::byte*>(data), bytes),
                                                or_else(data_folder, ""), model_options_of(options, option_count)));
  });
}

void gpupool_model_free(gpupool_model* model) { delete model; }

int32_t gpupool_model_takes_option(const char* name) {
  return name != nullptr && kind_of_option(name) != ModelOption::kUnknown ? 1 : 0;
}

const gpupool_model_info* gpupool_model_describe(const gpupool_model* model) {
  return model != nullptr ? &model->value.info() : nullptr;
}

gpupool_status gpupool_model_run(const gpupool_model* model, size_t input_count, const gpupool_model_input* inputs,
                                 size_t output_count, const char* const* output_names, gpupool_array** outputs) {
  return run_model(model, input_count, inputs, output_count, output_names, outputs, false);
}

gpupool_status gpupool_model_run_packed(const gpupool_model* model, size_t input_count,
                                        const gpupool_model_input* inputs, size_t output_count,
                                        const char* const* output_names, gpupool_array** outputs) {
  return run_model(model, input_count, inputs, output_count, output_names, outputs, true);
}

gpupool_status gpupool_model_runtime_version(gpupool_client* client, char** version) {
  return guarded("ONNX Runtime", [&] {
    char*& slot = required(version);
    slot = copy_string(client_of(client)->session()->ask([](Control& control) { return control.runtime_version(); }));
  });
}
