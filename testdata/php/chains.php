<?php
// Tiny functions in chains that never cross. Each line that calls one says which, as "caller > callee".

function a3($x) { return $x + 1; }
function a2($x) { return a3($x); }  # a2 > a3
function a1($x) {
    $y = a2($x);  # a1 > a2
    return a4($y);  # a1 > a4
}
function a4($x) { return $x; }

class Box {
    public $value;

    function __construct($value) {
        $this->value = b1($value);  # Box::__construct > b1
    }
    function __get($name) {
        return self::fits($this->value);  # Box::__get > Box::fits
    }
    function __call($name, $arguments) {
        return b2($arguments[0]);  # Box::__call > b2
    }
    function __destruct() {
        b3($this->value);  # Box::__destruct > b3
    }
    static function fits($x) { return $x; }
}
function b1($x) { return $x; }
function b2($x) { return $x; }
function b3($x) { return $x; }
function boxes($x) {
    $box = new Box($x);  # boxes > Box::__construct
    $y = $box->size;  # boxes > Box::__get
    $y += $box->missing($x);  # boxes > Box::__call
    $box = null;  # boxes > Box::__destruct
    return $y;
}

// A destructor that runs as a function returns is its caller's, as in PHP's own traces.
class Guard {
    function __destruct() { d2(1); }  # Guard::__destruct > d2
}
function d2($x) { return $x; }
function guarded($x) { $guard = new Guard; return $guard ? $x : 0; }
function guards($x) {
    guarded($x);  # guards > guarded, guards > Guard::__destruct
    array_map('guarded', [$x]);  # guards > guarded, guards > Guard::__destruct
}

function g2($x) { return $x; }
function inner_items($n) {
    for ($i = 0; $i < $n; $i++) {
        yield g2($i);  # inner_items > g2
    }
}
function middle_items($n) {
    yield from inner_items($n);  # middle_items > inner_items
}
function items($n) {
    yield from middle_items($n);  # items > middle_items
}
function first_step($generator) { return $generator->current(); }  # first_step > steps
function next_step($generator) { $generator->next(); }  # next_step > steps
function steps() { yield 1; yield 2; }
function generators($x) {
    foreach (items(2) as $item) { $x += $item; }  # generators > items
    $generator = steps();  # generators > steps
    first_step($generator);  # generators > first_step
    next_step($generator);  # generators > next_step
}

function k2($x) { return -$x; }
function compare($a, $b) { return k2($a) <=> $b; }  # compare > k2
function item($x) { return $x; }
function through_c($x) {
    $list = [$x, 1];
    usort($list, 'compare');  # through_c > compare
    return array_map('item', array_map('abs', $list));  # through_c > item
}

function größe($x) { return 函数($x); }  # größe > 函数
function 函数($x) { return $x; }

function fails($x) { throw new ValueError('no'); }
function catches($x) {
    try {
        fails($x);  # catches > fails
    } catch (ValueError) {
    }
}

// Its types change, so that a tracing JIT leaves its traces.
function m2($x) { return $x; }
function mixes($x) {
    $y = [1, 2.5, 'three', [4]][$x % 4];
    $z = &$y;
    $z = m2($y);  # mixes > m2
}

function turn() {
    for ($i = 0; $i < 8; $i++) {
        a1($i);  # turn > a1
        boxes($i);  # turn > boxes
        guards($i);  # turn > guards
        generators($i);  # turn > generators
        through_c($i);  # turn > through_c
        größe($i);  # turn > größe
        catches($i);  # turn > catches
        mixes($i);  # turn > mixes
    }
}

function main($end) {
    for ($turns = 0; microtime(true) < $end; $turns++) {
        turn();  # main > turn
        if ($turns == 1000) { // by when the JIT has done its work
            echo "ready\n";
        }
    }
}

main(microtime(true) + end($argv));  # {main} > main
