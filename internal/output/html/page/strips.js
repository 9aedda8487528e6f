// Paints narrow boxes in bulk.

/**
 * Collects the narrow boxes of each row in a line of pixels, which is then stretched to the row's
 * height. A screen can hold tens of thousands of them, far too many for a canvas call each.
 */
export class Strips {
  /** @param {number} width @param {number} rows */
  constructor(width, rows) {
    this.canvas = new OffscreenCanvas(width, rows);
    this.context = /** @type {OffscreenCanvasRenderingContext2D} */ (this.canvas.getContext("2d", { willReadFrequently: true }));
    this.image = new ImageData(width, rows);
    this.pixels = new Uint32Array(this.image.data.buffer);
    /** @type {Map<string, number>} */
    this.colors = new Map();
  }

  /** @param {string} color @param {number} row @param {number} x @param {number} width */
  fill(color, row, x, width) {
    let pixel = this.colors.get(color);
    if (pixel === undefined) {
      this.context.fillStyle = color;
      this.context.fillRect(0, 0, 1, 1);
      pixel = new Uint32Array(this.context.getImageData(0, 0, 1, 1).data.buffer)[0];
      this.colors.set(color, pixel);
    }
    const start = row * this.image.width;
    for (let i = x; i < Math.min(x + width, this.image.width); i++) this.pixels[start + i] = pixel;
  }

  /** Draws the lines and empties them. @param {CanvasRenderingContext2D} target @param {number[]} tops @param {number} height */
  flush(target, tops, height) {
    const { width } = this.image;
    this.context.putImageData(this.image, 0, 0);
    target.imageSmoothingEnabled = false;
    tops.forEach((y, row) => target.drawImage(this.canvas, 0, row, width, 1, 0, y, width, height));
    this.pixels.fill(0);
  }
}
