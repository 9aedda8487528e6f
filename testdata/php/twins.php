<?php
// Makes two functions in turn, each where the last was. Only via_apple calls that of apple's line, and so on.

function via_apple() { (eval('return function () { for ($i = 0; $i < 3000; $i++); };'))(); }
function via_berry() { (eval("\n\n" . 'return function () { for ($i = 0; $i < 3000; $i++); };'))(); }

for ($end = microtime(true) + end($argv); microtime(true) < $end;) {
    via_apple();
    via_berry();
}
