<?php

// The keys of config.json that the site's modules use. Read only by the type checker.

declare(strict_types=1);

const MELBIS_ROOT = '/';
const MELBIS_TEMPLATE = 'default';
