"""Cascade detection beside OpenCV 4, at one thread each and at `--threads`."""

import cv2
import numpy as np
import skimage.data
from harness import arguments, measure

from fastboost.cascade import Cascade

CASCADES = {
    "stumps": ["haarcascade_frontalface_default", "haarcascade_frontalface_alt", "haarcascade_eye"],
    "trees": ["haarcascade_frontalface_alt2"],
    "tilted": ["haarcascade_upperbody"],
    "lbp": ["lbpcascade_frontalface"],
}


def pictures(folder):
    """A collage of scikit-image's photos at three sizes, and the CMU-MIT photos."""
    tiles = [
        cv2.cvtColor(getattr(skimage.data, name)(), cv2.COLOR_RGB2GRAY)
        for name in ("astronaut", "chelsea", "coffee", "rocket")
    ]
    tiles = [cv2.resize(tile, (640, 540)) for tile in [*tiles, skimage.data.camera(), skimage.data.coins()]]
    collage = np.block([tiles[:3], tiles[3:]])
    found = {
        f"{w}x{h}": [cv2.resize(collage, (w, h), interpolation=cv2.INTER_AREA)]
        for w, h in [(320, 240), (640, 480), (1920, 1080)]
    }
    if folder:
        found["cmu_mit"] = [cv2.imread(str(path), 0) for path in sorted(folder.glob("faces/cmu_mit/**/*.png"))]
    return found


def side_by_side(ours, theirs):
    mine, other = (measure(action, budget=0.3).seconds for action in (ours, theirs))
    return f"{1000 * mine:>9.2f} /{1000 * other:>8.1f} ms{other / mine:>6.1f}x"


def run(path, sets, threads):
    print(f"\n{path.rpartition('/')[2]}")
    ours, theirs = Cascade.from_opencv(path), cv2.CascadeClassifier(path)

    def detect(images, n):
        cv2.setNumThreads(n)
        mine, other = [], []
        line = side_by_side(
            lambda: mine.append([ours.detect(image, 1.1, 3, n).boxes for image in images]),
            lambda: other.append([theirs.detectMultiScale(image, 1.1, 3) for image in images]),
        )
        same = all(sorted(map(tuple, a)) == sorted(map(tuple, b)) for a, b in zip(mine[0], other[0]))
        return line if same else f"{line} BOXES DIFFER"

    for name, images in sets.items():
        print(f"{name:<12}", *(detect(images, n) for n in (1, threads)), flush=True)


def main():
    options = arguments(__doc__, list(CASCADES))
    print(f"fastboost / OpenCV {cv2.__version__}, at 1 thread and at {options.threads}")
    sets = {name: images for name, images in pictures(options.data).items() if options.only in name}
    for name in (name for job in options.jobs for name in CASCADES[job]):
        if name.startswith("haar"):
            run(f"{cv2.data.haarcascades}{name}.xml", sets, options.threads)
        elif options.data:
            run(f"{options.data}/lbpcascades/{name}.xml", sets, options.threads)


if __name__ == "__main__":
    main()
