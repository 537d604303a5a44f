<?php

declare(strict_types=1);

namespace MelbisMcp;

/** Thrown by a task to fail with an error code of the wire protocol. */
final class Refusal extends \Exception
{
    public function __construct(
        public readonly string $refusalCode,
        string $message,
    ) {
        parent::__construct($message);
    }
}
