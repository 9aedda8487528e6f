<?php
// Fibers that take turns, one of them inside another. Each line that calls a function says which, as "caller > callee".

function apple_work() { for ($i = 0; $i < 300; $i++); }
function berry_work() { for ($i = 0; $i < 300; $i++); }
function brief_work() { for ($i = 0; $i < 300; $i++); }

function apple() {
    while (true) {
        apple_work();  # apple > apple_work
        Fiber::suspend();
    }
}
function brief() {
    brief_work();  # brief > brief_work
}
function berry() {
    for ($turns = 0; true; $turns++) {
        berry_work();  # berry > berry_work
        if ($turns % 16 == 0) {
            (new Fiber('brief'))->start();  # berry > brief
        }
        Fiber::suspend();
    }
}

function via_apple($fiber) { $fiber->isStarted() ? $fiber->resume() : $fiber->start(); }  # via_apple > apple
function via_berry($fiber) { $fiber->isStarted() ? $fiber->resume() : $fiber->start(); }  # via_berry > berry

function main($end) {
    $apple = new Fiber('apple');
    $berry = new Fiber('berry');
    for ($turns = 0; microtime(true) < $end; $turns++) {
        via_apple($apple);  # main > via_apple
        via_berry($berry);  # main > via_berry
        if ($turns == 1000) {
            echo "ready\n";
        }
    }
}  # main > apple, main > berry

main(microtime(true) + end($argv));  # {main} > main, {main} > apple, {main} > berry
