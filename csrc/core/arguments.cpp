#include "core/arguments.h"

#include <dlpack/dlpack.h>
#include <pybind11/pybind11.h>

#include <algorithm>

namespace py = pybind11;

namespace fastta {
namespace {

// Leaves room to add two extents, or to step past one, within int.
constexpr int64_t kMaxExtent = int64_t{1} << 29;

struct Torch {
  PyObject* tensor_type;
  const DLPackExchangeAPI* api;
};

const Torch& torch() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<Torch> storage;
  return storage
      .call_once_and_store_result([] {
        py::object type = py::module_::import("torch").attr("Tensor");
        const py::capsule capsule = type.attr("__dlpack_c_exchange_api__");
        const auto* api = capsule.get_pointer<DLPackExchangeAPI>();
        require(api->header.version.major == DLPACK_MAJOR_VERSION,
                "this torch uses a DLPack version that fastta's kernels do not know");
        return Torch{type.release().ptr(), api};
      })
      .get_stored();
}

[[noreturn]] void refuse(const std::string& name, const std::string& fault) {
  throw py::value_error(name + " " + fault);
}

bool is_empty(const DLTensor& tensor) {
  return std::count(tensor.shape, tensor.shape + tensor.ndim, 0) > 0;
}

DLTensor view_of(PyObject* object, const std::string& name, std::optional<Device>& expected) {
  if (!PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(torch().tensor_type))) {
    throw py::type_error(name + " must be a torch.Tensor");
  }
  DLTensor tensor;
  if (torch().api->dltensor_from_py_object_no_sync(object, &tensor) != 0) {
    throw py::error_already_set();
  }

  const bool is_cuda = tensor.device.device_type == kDLCUDA;
  if (!is_cuda && tensor.device.device_type != kDLCPU) refuse(name, "must be on the CPU or CUDA");
  const Device device{is_cuda, is_cuda ? tensor.device.device_id : 0};
  if (!expected) expected = device;
  if (expected->is_cuda != device.is_cuda || expected->index != device.index) {
    refuse(name, "must be on the same device as the other tensors");
  }
  if (!tensor.data && !is_empty(tensor)) refuse(name, "has no memory behind it");
  if (tensor.data) tensor.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(tensor.data) % std::max(1, tensor.dtype.bits / 8) != 0) {
    refuse(name, "is not aligned to the size of its elements");
  }
  return tensor;
}

bool holds(const DLTensor& tensor, DLDataTypeCode code, int bits) {
  return tensor.dtype.code == code && tensor.dtype.bits == bits && tensor.dtype.lanes == 1;
}

bool holds(const DLTensor& tensor, Element element) {
  switch (element) {
    case Element::kByte:
      return holds(tensor, kDLUInt, 8);
    case Element::kInt32:
      return holds(tensor, kDLInt, 32);
    case Element::kInt64:
      return holds(tensor, kDLInt, 64);
    case Element::kFloat:
      return holds(tensor, kDLFloat, 32);
    default:
      return holds(tensor, kDLFloat, 64);
  }
}

Precision precision_of(const DLTensor& tensor, const std::string& name) {
  if (holds(tensor, kDLFloat, 32)) return Precision::kSingle;
  if (holds(tensor, kDLFloat, 16)) return Precision::kHalf;
  if (holds(tensor, kDLBfloat, 16)) return Precision::kBrain;
  if (holds(tensor, kDLFloat, 64)) return Precision::kDouble;
  refuse(name, "must be fp16, bf16, fp32 or fp64");
}

bool is_contiguous(const DLTensor& tensor) {
  int64_t expected = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != expected) return is_empty(tensor);
    expected *= tensor.shape[axis];
  }
  return true;
}

// A leading extent of 1 may be left out, so that one row passes for a matrix.
bool has_shape(const DLTensor& tensor, Shape shape) {
  const bool skips_first = int(shape.size()) == tensor.ndim + 1 && *shape.begin() == 1;
  return std::equal(shape.begin() + skips_first, shape.end(), tensor.shape,
                    tensor.shape + tensor.ndim);
}

int bounded(int64_t extent, const std::string& name) {
  if (extent > kMaxExtent) refuse(name, "is too large: no axis may be longer than 2^29");
  return int(extent);
}

}  // namespace

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

void* TensorReader::checked(PyObject* object, const std::string& name, Element element,
                            Shape shape) {
  const DLTensor tensor = view_of(object, name, device_);
  if (!holds(tensor, element)) refuse(name, "has the wrong dtype");
  if (!has_shape(tensor, shape)) refuse(name, "has the wrong shape");
  if (!is_contiguous(tensor)) refuse(name, "must be contiguous");
  return tensor.data;
}

Rows TensorReader::rows(PyObject* object, const std::string& name, int width) {
  const DLTensor tensor = view_of(object, name, device_);
  const int last = tensor.ndim - 1;
  if ((last != 0 && last != 1) || (width >= 0 && tensor.shape[last] != width)) {
    refuse(name, "has the wrong shape");
  }
  return {tensor.data,
          precision_of(tensor, name),
          last == 0 ? 1 : bounded(tensor.shape[0], name),
          bounded(tensor.shape[last], name),
          last == 0 ? 0 : tensor.strides[0],
          tensor.strides[last]};
}

int TensorReader::extent(PyObject* object, const std::string& name, int axis) {
  const DLTensor tensor = view_of(object, name, device_);
  if (axis >= tensor.ndim) refuse(name, "has too few dimensions");
  return bounded(tensor.shape[axis], name);
}

void* TensorReader::current_stream() const {
  void* stream = nullptr;
  if (device().is_cuda && torch().api->current_work_stream(kDLCUDA, device().index, &stream) != 0) {
    throw py::error_already_set();
  }
  return stream;
}

bool Arguments::has(const std::string& name) const {
  PyObject* value = PyDict_GetItemString(dict_, name.c_str());
  return value && value != Py_None;
}

PyObject* Arguments::get(const std::string& name) const {
  if (!has(name)) refuse(name, "is missing");
  return PyDict_GetItemString(dict_, name.c_str());
}

float Arguments::number(const std::string& name) const {
  return py::handle(get(name)).cast<float>();
}
int64_t Arguments::integer(const std::string& name) const {
  return py::handle(get(name)).cast<int64_t>();
}
bool Arguments::flag(const std::string& name) const { return py::handle(get(name)).cast<bool>(); }

std::string Arguments::text(const std::string& name) const {
  return py::handle(get(name)).cast<std::string>();
}

int Arguments::index_among(const std::string& name,
                           std::initializer_list<const char*> names) const {
  const auto found = std::find(names.begin(), names.end(), text(name));
  if (found == names.end()) refuse(name, "is not one of the known choices");
  return int(found - names.begin());
}

}  // namespace fastta
