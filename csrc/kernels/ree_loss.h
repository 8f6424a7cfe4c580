// RTA's loss and its gradient, for fastta/ops/evidence.py.
//
// Blocks share the views of all images. After a barrier, each block selects and fuses for
// its own images. Blocks that share an image repeat that, which costs less than more barriers.
#pragma once

#include "stages/evidence.h"
#include "stages/fusion.h"

namespace fastta {

struct ReeLoss {
  static constexpr bool kSyncsGrid = true;

  explicit ReeLoss(Arguments& arguments)
      : images(int(arguments.integer("images"))),
        views(int(arguments.integer("views"))),
        classes(int(arguments.integer("classes"))),
        evidence(arguments),
        fusion(arguments, int(arguments.integer("kept")), classes),
        cosines(arguments.tensor<const float>("cosines", {images, views, classes})),
        loss(arguments.tensor<float>("loss", {images})),
        gradient(arguments.tensor<float>("gradient", {images, views, classes})) {
    require(classes >= 2, "the loss needs two classes or more");
    require(1 <= fusion.views && fusion.views <= views, "kept must be from 1 to the views");
    require(images >= 0 && int64_t{images} * views < kNoIndex, "cosines has too many views");
  }

  Work work() const { return {images * views, Evidence::kCost * images * views * classes}; }

  struct Buffers {
    float *terms, *uncertainty;  // of every view
    int *places, *kept;          // of one image: each view's place by uncertainty, and the first
    double* sums;
    Dirichlet dirichlet;
    float *by_log_alpha, *by_evidence;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(int64_t{images} * views * classes),
            memory.common<float>(images * views),
            memory.local<int>(views),
            memory.local<int>(fusion.views),
            memory.local<double>(classes),
            {memory.local<float>(classes), memory.local<float>(classes)},
            memory.local<float>(classes),
            memory.local<float>(classes)};
  }

  template <class Grid>
  FASTTA_FN void run(const Grid& grid, const Buffers& b) const {
    const auto& block = grid.block;
    const Range own = grid.share(images * views);
    for (int r = own.begin; r < own.end; ++r) weigh(block, b, r);
    grid.sync();

    // Dempster's terms are dear, so they replace the evidence of the kept views only.
    if (fusion.rule == Fusion::kDempster) {
      for (int r = own.begin; r < own.end; ++r) {
        if (r == own.begin || r % views == 0) select(block, b, r / views);
        float* terms = row(b.terms, r, classes);
        const int count = b.places[r % views] < fusion.views ? classes : 0;
        block.each(count, [&](int c) { terms[c] = fusion.dempster_term(terms[c]); });
      }
      grid.sync();
    }

    for (int r = own.begin; r < own.end; ++r) {
      const int image = r / views, view = r % views;
      if (r == own.begin || view == 0) {
        select(block, b, image);
        const float entropy = fuse(block, b, image);
        if (view == 0) block.once([&] { loss[image] = entropy; });
      }

      float* result = row(gradient, r, classes);
      if (b.places[view] < fusion.views) {
        fusion.pull_back(block, b.dirichlet, row(b.terms, r, classes), b.by_log_alpha,
                         b.by_evidence);
        evidence.pull_back(block, row(cosines, r, classes), classes, b.by_evidence, result);
      } else {
        fill(block, result, {0, classes}, 0);
      }
    }
  }

  int images, views, classes;
  Evidence evidence;
  Fusion fusion;
  const float* cosines;
  float *loss, *gradient;

 private:
  template <class Block>
  FASTTA_FN void weigh(const Block& block, const Buffers& b, int r) const {
    float* terms = row(b.terms, r, classes);
    const float total = evidence.total_of(block, row(cosines, r, classes), classes, terms);
    // A view with NaN comes first, so that the fault shows in the loss.
    block.once([&] { b.uncertainty[r] = total > 0 ? classes / total : -1; });
  }

  // A view's place is the number of views that come before it.
  template <class Block>
  FASTTA_FN void select(const Block& block, const Buffers& b, int image) const {
    const float* u = row(b.uncertainty, image, views);
    block.each_sum(
        views, views, [&](int v, int w) { return int((u[w] < u[v]) | ((u[w] == u[v]) & (w < v))); },
        [&](int v, int place) { b.places[v] = place; });
    block.each_scalar(views, [&](int v) {
      if (b.places[v] < fusion.views) b.kept[b.places[v]] = v;
    });
  }

  template <class Block>
  FASTTA_FN float fuse(const Block& block, const Buffers& b, int image) const {
    const float* terms = row(b.terms, image * views, classes);
    block.each_sum(
        classes, fusion.views,
        [&](int c, int k) { return double{row(terms, b.kept[k], classes)[c]}; },
        [&](int c, double sum) { b.sums[c] = sum; });
    const int top = fusion.describe(block, b.sums, b.dirichlet);
    return expected_entropy(block, b.dirichlet, top, classes, b.by_log_alpha);
  }
};

}  // namespace fastta
