// RTA's loss and its gradient, for fastta/methods/rta/evidence_kernels.py.
//
// Blocks share the views of all images. They weigh their views, publish those that are kept, and
// differentiate them. Blocks that share an image each select and fuse it, which spares barriers.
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
    float* terms;        // of each image's kept views
    float* uncertainty;  // of every view
    int* places;         // of one image's views, by uncertainty
    double* sums;
    Dirichlet dirichlet;
    float *by_log_alpha, *by_evidence;
  };
  FASTTA_BOTH Buffers buffers(Memory& memory) const {
    return {memory.common<float>(int64_t{images} * fusion.views * classes),
            memory.common<float>(images * views),
            memory.local<int>(views),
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

    for (int r = own.begin; r < own.end; ++r) {
      const int image = r / views, view = r % views;
      if (r == own.begin || view == 0) select(block, b, image);
      if (const int place = b.places[view]; place < fusion.views) {
        fusion.terms_of(block, row(gradient, r, classes), terms_at(b, image, place));
      }
    }
    grid.sync();

    for (int r = own.begin; r < own.end; ++r) {
      const int image = r / views, view = r % views;
      if (r == own.begin || view == 0) {
        select(block, b, image);
        const float entropy = fuse(block, b, image);
        if (view == 0) block.once([&] { loss[image] = entropy; });
      }

      float* result = row(gradient, r, classes);
      if (const int place = b.places[view]; place < fusion.views) {
        fusion.pull_back(block, b.dirichlet, terms_at(b, image, place), b.by_log_alpha,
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
  FASTTA_FN float* terms_at(const Buffers& b, int image, int place) const {
    return row(b.terms, image * fusion.views + place, classes);
  }

  // A view's row of the gradient holds its evidence for the time being.
  template <class Block>
  FASTTA_FN void weigh(const Block& block, const Buffers& b, int r) const {
    float* amounts = row(gradient, r, classes);
    const float total = evidence.total_of(block, row(cosines, r, classes), classes, amounts);
    // A view with NaN comes first, so that the fault shows in the loss.
    block.once([&] { b.uncertainty[r] = total > 0 ? classes / total : -1; });
  }

  // A view's place is the number of views that come before it.
  template <class Block>
  FASTTA_FN void select(const Block& block, const Buffers& b, int image) const {
    const float* u = row(b.uncertainty, image, views);
    block.sync();  // some threads may still be reading the last image's places
    block.each_sum(
        views, views, [&](int v, int w) { return int((u[w] < u[v]) | ((u[w] == u[v]) & (w < v))); },
        [&](int v, int place) { b.places[v] = place; });
  }

  template <class Block>
  FASTTA_FN float fuse(const Block& block, const Buffers& b, int image) const {
    const float* terms = terms_at(b, image, 0);
    block.each_sum(
        classes, fusion.views, [&](int c, int k) { return double{row(terms, k, classes)[c]}; },
        [&](int c, double sum) { b.sums[c] = sum; });
    const int top = fusion.describe(block, b.sums, b.dirichlet);
    return expected_entropy(block, b.dirichlet, top, classes, b.by_log_alpha);
  }
};

}  // namespace fastta
