// Held et al. (2019), for studies in which each course starts with one bolus and one infusion.
// One program serves both stages: 1 is the drug, and 2 the response given the drug.
functions {
  // The rates of the two modes, then the concentration that a unit bolus gives each.
  vector modes(vector pk) {
    real leaving = pk[1] / pk[3];
    real inward = pk[2] / pk[4];
    real total = leaving + pk[2] / pk[3] + inward;
    real root = sqrt(square(total) - 4 * leaving * inward);
    real fast = (total + root) / 2;
    real slow = (total - root) / 2;
    return [fast, slow, (fast - inward) / root / pk[3], (inward - slow) / root / pk[3]]';
  }

  // `dose` holds the bolus, the infusion's rate and its duration.
  real drug(real t, vector m, vector dose) {
    real infused = fmin(t, dose[3]);
    real total = 0;
    for (i in 1:2)
      total += m[i + 2] * (dose[1] * exp(-m[i] * t)
                           - dose[2] / m[i] * expm1(-m[i] * infused) * exp(-m[i] * (t - infused)));
    return total;
  }

  // `p` holds kavg, kout, ic50, alpha, t0, imax and n.
  vector turnover(real t, vector r, vector p, data vector m, data vector dose) {
    real left = dose[1] > 0 ? 1 - p[6] * inv_logit(p[7] * log(drug(t, m, dose) / p[3])) : 1;
    return p[1] * (1 + p[4] * cos(pi() / 12 * (t - p[5]))) * left - p[2] * r;
  }
}
data {
  int stage, by_quadrature, animals, courses, size, samples, knots, nodes;
  array[courses] int owner, counts;
  array[courses] vector[3] doses;
  array[samples] real times, values;
  array[samples] int censored, knot;
  vector[size] centres, doubts, spreads;
  vector[stage] error_scales;
  real window;
  array[animals] vector[4] pk;
  vector[knots] edges;
  vector[nodes] roots, weights;
}
transformed data {
  int correlated = stage == 2 ? 5 : 1;
  int total = (knots - 1) * nodes;
  array[animals] vector[4] fixed;
  array[courses] vector[total] log_drug;
  vector[total] at, weight, remaining;
  for (i in 1:animals) fixed[i] = modes(pk[i]);
  for (k in 1:(knots - 1)) for (j in 1:nodes) {
    int i = (k - 1) * nodes + j;
    real half = (edges[k + 1] - edges[k]) / 2;
    at[i] = edges[k] + half * (1 + roots[j]);
    weight[i] = half * weights[j];
    remaining[i] = edges[k + 1] - at[i];
    for (c in 1:courses) log_drug[c, i] = log(drug(at[i], fixed[owner[c]], doses[c]));
  }
  vector[total] cosine = cos(pi() / 12 * at);
  vector[total] sine = sin(pi() / 12 * at);
}
parameters {
  vector[size] shift;
  vector<lower=0>[size] tau;
  cholesky_factor_corr[correlated] correlation;
  matrix[size, animals] effects;
  vector<lower=0>[stage] errors;
}
model {
  matrix[size, size] root = identity_matrix(size);
  root[1:correlated, 1:correlated] = correlation;
  matrix[size, animals] x = rep_matrix(centres + shift, animals) + diag_pre_multiply(tau, root) * effects;
  shift ~ normal(0, doubts);
  tau ~ student_t(4, spreads, 0.25);
  correlation ~ lkj_corr_cholesky(2);
  to_vector(effects) ~ std_normal();
  errors ~ cauchy(0, error_scales);
  int first = 1;
  for (c in 1:courses) {
    int n = counts[c];
    vector[size] p = exp(x[:, owner[c]]);
    vector[n] level, sigma;
    if (stage == 1) {
      vector[4] m = modes(p);
      for (j in 1:n) level[j] = log(drug(times[first + j - 1], m, doses[c]));
      sigma = rep_vector(errors[1], n);
    } else {
      p[4:6] = inv_logit(x[4:6, owner[c]]);
      p[5] = window + 24 * p[5] - 12;
      real w = pi() / 12;
      level[1] = p[1] / p[2] + p[1] * p[4] * (p[2] * cos(w * p[5]) - w * sin(w * p[5])) / (p[2]^2 + w^2);
      if (by_quadrature) {
        vector[total] made = weight .* exp(-p[2] * remaining)
                             .* (1 + p[4] * cos(w * p[5]) * cosine + p[4] * sin(w * p[5]) * sine);
        if (doses[c, 1] > 0) made = made .* (1 - p[6] * inv_logit(p[7] * (log_drug[c] - log(p[3]))));
        vector[knots] r;
        r[1] = level[1];
        for (k in 2:knots)
          r[k] = r[k - 1] * exp(-p[2] * (edges[k] - edges[k - 1]))
                 + p[1] * sum(segment(made, (k - 2) * nodes + 1, nodes));
        level = r[segment(knot, first, n)];
      } else {
        level[2:n] = to_vector(ode_rk45(turnover, [level[1]]', 0, segment(times, first + 1, n - 1),
                                        p, fixed[owner[c]], doses[c])[:, 1]);
      }
      sigma = sqrt(square(errors[1] * level) + square(errors[2]));
    }
    for (j in 1:n) {
      int i = first + j - 1;
      target += censored[i] ? normal_lcdf(values[i] | level[j], sigma[j])
                            : normal_lpdf(values[i] | level[j], sigma[j]);
    }
    first += n;
  }
}
generated quantities {
  matrix[correlated, correlated] correlations = multiply_lower_tri_self_transpose(correlation);
}
