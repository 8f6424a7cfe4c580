// A kernel's named arguments, from a Python dict. Every pointer comes with a checked shape.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>

#include "core/rows.h"

struct _object;  // PyObject, which the kernels need not know

namespace fastta {

using Shape = std::initializer_list<int64_t>;

enum class Element { kByte, kInt32, kInt64, kFloat, kDouble };

struct Device {
  bool is_cuda;
  int index;
};

// Reads torch tensors through DLPack's exchange API, and holds them all to one device.
class TensorReader {
 public:
  template <class T>
  T* dense(_object* tensor, const std::string& name, Shape shape) {
    return static_cast<T*>(checked(tensor, name, element_of<std::remove_const_t<T>>(), shape));
  }

  // One row (width,), or several. A negative `width` takes any.
  Rows rows(_object* tensor, const std::string& name, int width);
  int extent(_object* tensor, const std::string& name, int axis);

  Device device() const { return device_.value(); }
  void* current_stream() const;

 private:
  template <class T>
  static constexpr Element element_of() {
    if constexpr (std::is_same_v<T, char>)
      return Element::kByte;
    else if constexpr (std::is_same_v<T, int>)
      return Element::kInt32;
    else if constexpr (std::is_same_v<T, int64_t>)
      return Element::kInt64;
    else if constexpr (std::is_same_v<T, float>)
      return Element::kFloat;
    else {
      static_assert(std::is_same_v<T, double>);
      return Element::kDouble;
    }
  }

  void* checked(_object* tensor, const std::string& name, Element element, Shape shape);

  std::optional<Device> device_;
};

class Arguments {
 public:
  Arguments(_object* dict, TensorReader& reader) : dict_(dict), reader_(reader) {}

  template <class T>
  T* tensor(const std::string& name, Shape shape) {
    return reader_.dense<T>(get(name), name, shape);
  }
  Rows rows(const std::string& name, int width) { return reader_.rows(get(name), name, width); }
  int extent(const std::string& name, int axis) { return reader_.extent(get(name), name, axis); }

  // False for a missing name, and for None.
  bool has(const std::string& name) const;
  float number(const std::string& name) const;
  int64_t integer(const std::string& name) const;
  bool flag(const std::string& name) const;
  std::string text(const std::string& name) const;

  // The enumerator at the place of the argument among `names`.
  template <class Enum>
  Enum choice(const std::string& name, std::initializer_list<const char*> names) const {
    return static_cast<Enum>(index_among(name, names));
  }

 private:
  _object* get(const std::string& name) const;
  int index_among(const std::string& name, std::initializer_list<const char*> names) const;

  _object* dict_;
  TensorReader& reader_;
};

// Raises ValueError unless `condition` holds.
void require(bool condition, const char* message);

}  // namespace fastta
