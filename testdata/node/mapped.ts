// Types move every line, and the compiler's helpers move some more.
declare const require: any, process: any, Atomics: any, SharedArrayBuffer: any;

interface Shape {
  sides: number;
}

enum Mode { Quick, Slow }

class Painter<T extends Shape> {
  constructor(private readonly mode: Mode) {}

  paint(shape: T, then: (sides: number) => void): void {
    type Unused = keyof T;
    then(shape.sides + this.mode);
  }
}

function block(): void {
  const evaluated = eval("(function evaluated(f) { f(); })\n//# sourceURL=made-up.js");
  evaluated(function rest(): void {
    require("fs").writeSync(1, new Error().stack + "\nready\n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });
}

new Painter<Shape>(Mode.Slow).paint({ sides: 3 }, function counted(): void {
  block();
});
