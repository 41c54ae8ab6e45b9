// The functions that nutpie requires of a compiled Stan program.
#include <stan/io/json/json_data.hpp>
#include <stan/model/model_base.hpp>
#include <stan/services/util/create_rng.hpp>

#include <fstream>

using Eigen::Map;
using Eigen::VectorXd;

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);
static stan::model::model_base* model;

static stan::json::json_data read_json(const char* file) {
  std::ifstream stream(file);
  return stan::json::json_data(stream);
}

extern "C" {
int load_data(const char* data) {
  auto values = read_json(data);
  model = &new_model(values, 0, nullptr);
  return model->num_params_r();
}

void unconstrain_point(const char* point, double* unconstrained) {
  VectorXd result;
  model->transform_inits(read_json(point), result, nullptr);
  Map<VectorXd>(unconstrained, result.size()) = result;
}

const char* get_header() {
  static std::string header;
  std::vector<std::string> names;
  model->constrained_param_names(names, true, true);
  for (const auto& name : names) header += name + ",";
  return header.c_str();
}

void constrain_point(double* unconstrained, double* values) {
  auto rng = stan::services::util::create_rng(0, 0);
  VectorXd point = Map<VectorXd>(unconstrained, model->num_params_r()), result;
  model->write_array(rng, point, result, true, true, nullptr);
  Map<VectorXd>(values, result.size()) = result;
}

double compute_log_density(double* unconstrained, double* gradient) try {
  double log_density;
  stan::math::gradient(
      [](auto x) { return model->log_prob_propto_jacobian(x, nullptr); },
      VectorXd(Map<VectorXd>(unconstrained, model->num_params_r())),
      log_density, gradient, gradient + model->num_params_r());
  return log_density;
} catch (const std::exception&) {
  return -INFINITY;
}
}
