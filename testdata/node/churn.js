// Makes closures and code without end, under constant collection and deoptimization. A function
// named stepN_K calls only stepN+1_K, so any other pair in a stack is wrong.
'use strict';

function family(k) {
  return new Function(`
    const step3_${k} = (box) => { let sum = 0; for (let i = 0; i < 60; i++) sum += [box.value, i].length; return sum; };
    const make = (n) => function step2_${k}(box) { return step3_${k}(box) + n; };
    return function step1_${k}(box) { return make(1)(box) + box.value; };`)();
}

const end = Date.now() + 1000 * Number(process.argv.at(-1));
for (let round = 0; Date.now() < end; round++) {
  const step = family(round);
  for (let i = 0; i < 15000; i++) step(i % 5000 === 4999 ? { [`other${i}`]: 1, value: 1.5 } : { value: i });
  gc();
}
