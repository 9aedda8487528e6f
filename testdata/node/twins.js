// Makes two families of equal functions in turn. Each is collected after use, and the next takes its
// addresses. Nothing under viaApple is a berry, nor the reverse.
'use strict';

let round = 0;

function make(name) {
  return new Function(`// ${round++}
    function ${name}Step(x) { for (let i = 0; i < 200; i++) x = (x * 31 + i) | 0; return x; }
    return function ${name}Run(end) { let x = 0; while (Date.now() < end) x = ${name}Step(x); return x; };`)();
}

function viaApple() { return make('apple')(Date.now() + 40) + 1; }

function viaBerry() { return make('berry')(Date.now() + 40) + 1; }

for (const end = Date.now() + 1000 * Number(process.argv.at(-1)); Date.now() < end;) {
  viaApple();
  gc();
  viaBerry();
  gc();
}
