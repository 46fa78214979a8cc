// ONNX models, under gpupool.onnxruntime.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using Options = std::map<std::string, std::string>;

std::vector<gpupool_setting> settings_of(const Options& options) {
  std::vector<gpupool_setting> settings;
  settings.reserve(options.size());
  for (const auto& [name, value] : options) settings.push_back({name.c_str(), value.c_str()});
  return settings;
}

// A model's text need not be UTF-8.
nb::object text_of(const char* text) {
  return checked(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

nb::list describe_ports(std::span<const gpupool_model_port> ports) {
  nb::list described;
  for (const gpupool_model_port& port : ports) {
    nb::list shape;
    for (const auto& [length, symbol] : std::span(port.axes, port.rank)) {
      shape.append(length >= 0 ? nb::int_(length) : *symbol != '\0' ? text_of(symbol) : nb::none());
    }
    const nb::handle dtype = port.dtype != GPUPOOL_ENCODED ? numpy().dtypes[port.dtype] : nb::handle(Py_None);
    described.append(nb::make_tuple(text_of(port.name), port.type, shape, dtype, port.has_default != 0));
  }
  return described;
}

nb::dict describe_settings(std::span<const gpupool_setting> settings) {
  nb::dict described;
  for (const auto& [name, value] : settings) described[text_of(name)] = text_of(value);
  return described;
}

class Model {
 public:
  static Model open(const nb::bytes& path, const Options& options) {
    const auto settings = settings_of(options);
    return {create<gpupool_model>(gpupool_model_open, nullptr, path.c_str(), settings.size(), settings.data()), {}};
  }

  static Model from_bytes(const nb::bytes& data, const nb::bytes& data_folder, const Options& options) {
    const auto settings = settings_of(options);
    return {create<gpupool_model>(gpupool_model_create, nullptr, data.c_str(), data.size(), data_folder.c_str(),
                                  settings.size(), settings.data()),
            data};
  }

  const gpupool_model_info& info() const { return *gpupool_model_describe(handle_.get()); }

  // Inputs and outputs are given by position, so that no name has to be converted at each run.
  nb::list run(const std::vector<size_t>& inputs, const nb::list& values, const std::vector<size_t>& outputs,
               bool to_host) const {
    if (inputs.size() != values.size()) raise(PyExc_ValueError, "each input needs one value");
    std::optional<Beside> place;
    for (const nb::handle value : values) {
      if (const Array* array = as_array(value); array != nullptr && !place) place.emplace(*array);
    }
    std::vector<nb::object> arrays;
    std::vector<gpupool_model_input> given;
    for (size_t index = 0; index < inputs.size(); ++index) {
      arrays.push_back(asarray(values[index], nb::none()));
      given.push_back({name_at({info().inputs, info().input_count}, inputs[index]), as_array(arrays.back())->handle()});
    }
    std::vector<const char*> names;
    names.reserve(outputs.size());
    for (const size_t position : outputs) names.push_back(name_at({info().outputs, info().output_count}, position));

    std::vector<gpupool_array*> made(outputs.size());
    const auto run_model = to_host ? gpupool_model_run_packed : gpupool_model_run;
    check(run_model(handle_.get(), given.size(), given.data(), names.size(), names.data(), made.data()));
    std::vector<Array> results(made.begin(), made.end());
    if (to_host) return download_all(results);
    nb::list on_device;
    for (Array& result : results) on_device.append(nb::cast(std::move(result)));
    return on_device;
  }

 private:
  Model(gpupool_model* made, nb::object bytes) : bytes_(std::move(bytes)), handle_(made) {}

  static const char* name_at(std::span<const gpupool_model_port> ports, size_t position) {
    if (position >= ports.size()) raise(PyExc_IndexError, "the model has no such input or output");
    return ports[position].name;
  }

  nb::object bytes_;  // the model refers to these bytes if it has no file
  Owned<gpupool_model, gpupool_model_free> handle_;
};

}  // namespace

void define_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open", Model::open)
      .def_static("from_bytes", Model::from_bytes)
      .def("inputs", [](const Model& model) { return describe_ports({model.info().inputs, model.info().input_count}); })
      .def("outputs",
           [](const Model& model) { return describe_ports({model.info().outputs, model.info().output_count}); })
      .def("metadata",
           [](const Model& model) { return describe_settings({model.info().metadata, model.info().metadata_count}); })
      .def("custom_metadata",
           [](const Model& model) {
             return describe_settings({model.info().custom_metadata, model.info().custom_metadata_count});
           })
      .def("run", &Model::run);
  module.def("model_takes_option", [](const char* name) { return gpupool_model_takes_option(name) != 0; });
  module.def("runtime_version", [] {
    return nb::str(Owned<char, gpupool_string_free>(create<char>(gpupool_model_runtime_version, nullptr)).get());
  });
}

}  // namespace gp::python
