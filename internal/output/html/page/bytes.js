// Reads the numbers that Go's binary.AppendUvarint and AppendVarint write.

export class Numbers {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
  }

  /** Bit operators would cut a number to 32 bits. */
  unsigned() {
    let value = 0;
    for (let factor = 1; ; factor *= 128) {
      const byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * factor;
      if (!(byte & 128)) return value;
    }
  }

  signed() {
    const value = this.unsigned();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }
}
